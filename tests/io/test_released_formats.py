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


def test_format_2():
    """Two bonds and a share a year on, with defaults, loadings, a long end and only the groups' measures."""
    with riskcl.open_results(Path(__file__).parent / "released/format-2.h5") as results:
        summary = results.summary()
        assert summary.index.tolist() == ["Credit", "Shares", "issuer=ACME", "issuer=BOLT", "total"]
        figures = [3_798_855.083606, 1_699_519.321836, 1_936_053.751524, 2_682_624.317930, 2_717_394.505430]
        assert summary.loc["total"].tolist() == pytest.approx(figures, abs=1e-6)
        outcome = results.verify(sample=400)
        assert outcome and outcome.repriced == 400
        assert results.contributions().sum().tolist() == pytest.approx(figures[1:], rel=1e-5)
        assert results.capital().loc["credit", "standalone"] == pytest.approx(2_795_132, rel=1e-5)


def test_format_2_of_paths():
    """Three swaps and an FX forward in one netting set, on 64 drawn paths."""
    with riskcl.open_results(Path(__file__).parent / "released/format-2-paths.h5") as results:
        assert [*results.cva, *results.dva] == pytest.approx([97_680.218750, 151_392.460938], abs=1e-6)
        assert results.verify(sample=64)
        assert results.contributions()["cva"].sum() == pytest.approx(97_680.2, rel=1e-5)
