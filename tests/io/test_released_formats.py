"""Files that releases wrote. Each must open whole, and reprice, for ever: never write one again."""

from pathlib import Path

import numpy as np
import pytest

import riskcl


def test_format_1():
    """A bond, a floater and a put, under 200 draws from a Student t copula, with the cube."""
    with riskcl.open_results(Path(__file__).parent / "released/format-1.h5") as results:
        assert results.instrument.tolist() == ["bond", "note", "put"]
        assert results.pnl.shape == (3, 200)
        total = results.summary().loc["total"]
        assert total.tolist() == pytest.approx([-717_443.014088, 158_466.378906, 219_267.351953], abs=1e-6)
        assert "spread/(own)" not in results.sensitivities().index  # the file does not say who has one
        # This draws the scenarios again and runs the stored legs, so it also pins the generator and leg.cl.
        outcome = results.verify(sample=200)
        assert outcome and not outcome.notes and outcome.repriced == 200
        assert results.contributions().sum().tolist() == pytest.approx(total.iloc[1:].tolist(), rel=1e-5)
        assert results.capital()["standalone"].tolist() == results.risk_classes().iloc[:, 0].tolist()


def test_format_1_keeps_its_own_rank_for_the_rule_ore():
    """A bond and a share under 200 draws. At 0.975 its VaR is the 5th worst loss, where ORE's is the 6th."""
    with riskcl.open_results(Path(__file__).parent / "released/format-1-ore.h5") as results:
        losses = -np.sort(results.total_pnl)
        assert results.facts["tail_rule"] == "ore" and results.value_at_risk.tolist() == [losses[4]]
        assert results.verify(sample=200)
        assert results.contributions().sum().tolist() == pytest.approx(
            [losses[4], losses[:5].mean()], rel=1e-5
        )
