import h5py
import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

from riskcl.io.results.model import Model, read_model, write_model
from tests.market_jobs import job_of, load, pnl_of, refusal, shocks_of, write_config

SIMULATION = """<Simulation><Market>
  <YieldCurves>
    <Configuration curve=""><Tenors>1Y, 2Y</Tenors><Interpolation>LogLinear</Interpolation></Configuration>
    <Configuration curve="GOV"><Tenors>6M</Tenors><Interpolation>LinearZero</Interpolation></Configuration>
  </YieldCurves>
  <DefaultCurves><Tenors>2Y</Tenors></DefaultCurves>
  <FxVolatilities><Expiries>1Y</Expiries></FxVolatilities>
</Market></Simulation>"""
SECTIONS = """[[market.history]]
file = "history.csv"
ore_simulation = "simulation.xml"
columns = { "spot/UKRPI" = "CPIIndex/UKRPI/0" }
[scenarios]
source = "historical"
"""
HISTORY = pd.DataFrame(
    {
        "Date": ["27/06/2025", "30/06/2025"],
        "Scenario": 1,
        "Numeraire": 1,
        "DiscountCurve/EUR/0": [0.98, 0.97],
        "DiscountCurve/EUR/1": [0.95, 0.96],
        "YieldCurve/GOV/0": 0.99,
        "SurvivalProbability/ACME/0": [0.9, 0.8],
        "FXSpot/USDEUR/0": [0.8, 0.88],
        "FXVolatility/USDEUR/0": [0.1, 0.12],
        "EquitySpot/SP5/0": [100, 90],
        "CPIIndex/UKRPI/0": [400, 404],
        "BaseCorrelation/CDX/0": 0.3,
    }
)


def test_ores_keys_become_factors(tmp_path):
    (tmp_path / "simulation.xml").write_text(SIMULATION)
    market, source = load(tmp_path, SECTIONS, history=HISTORY)
    expected = {"rate/EUR/1Y": np.log(0.98 / 0.97), "rate/EUR/2Y": np.log(0.95 / 0.96) / 2, "rate/GOV/6M": 0}
    expected |= {
        "hazard/ACME/2Y": np.log(0.9 / 0.8) / 2,
        "fx/USDEUR": 0.1,
        "vol/USDEUR/1Y": 0.2,
        "spot/SP5": -0.1,
        "spot/UKRPI": 0.01,
    }
    assert shocks_of(source).loc["2025-06-30"].to_dict() == pytest.approx(expected)
    assert market.log_linear_names == {"rate/EUR", "rate/GOV", "hazard/ACME"}  # ORE ignores GOV's own
    assert "BaseCorrelation/CDX" in source.notes[-1]


@pytest.mark.parametrize(
    ("simulation", "words"),
    [
        (SIMULATION.replace("1Y, 2Y", "1Y, 2Y, 3Y"), "has 2 columns of DiscountCurve/EUR"),
        (SIMULATION[:50], "cannot be read as XML"),
        ("<Portfolio/>", "is not ORE's simulation.xml"),
    ],
)
def test_a_simulation_file_that_does_not_fit_is_refused(tmp_path, simulation, words):
    (tmp_path / "simulation.xml").write_text(simulation)
    assert words in refusal(tmp_path, SECTIONS, history=HISTORY)


@pytest.mark.parametrize(
    ("settings", "curve_type"),
    [
        ("", ql.DiscountCurve),
        ("<Extrapolation>Y</Extrapolation>", ql.DiscountCurve),
        ("<Interpolation>LinearZero</Interpolation><Extrapolation>FlatFwd</Extrapolation>", ql.ZeroCurve),
        ("<Extrapolation>FlatZero</Extrapolation>", None),
    ],
)
def test_curves_go_on_at_their_last_forward_rate_unless_flat_zero(tmp_path, settings, curve_type):
    (tmp_path / "simulation.xml").write_text(
        SIMULATION.replace("<Interpolation>LogLinear</Interpolation>", settings)
    )
    times = np.linspace(2.1, 12, 400)  # enough to be priced on nodes
    config = write_config(
        tmp_path,
        '[portfolio]\nfile = "portfolio.csv"\ncashflows = "flows.csv"\n' + SECTIONS,
        currency="EUR",
        history=HISTORY,
        portfolio="id,type,quantity\nL,cashflows,1\n",
        flows=pd.DataFrame({"id": "L", "time": times, "amount": 1}),
    )

    def value(factors):
        if curve_type is None:  # QuantLib's curves all go on at their last forward rate
            return (factors[1] ** (times / 2)).sum()
        rates = -np.log(factors) / [1, 2]
        levels = [1, *factors] if curve_type is ql.DiscountCurve else [rates[0], *rates]
        curve = curve_type([ql.Date(30, 6, 2025 + year) for year in range(3)], levels, ql.Actual365Fixed())
        return sum(curve.discount(time, True) for time in times)

    before, today = np.array([0.98, 0.95]), np.array([0.97, 0.96])
    job = job_of(config)
    assert job.portfolio.book.base_values() == pytest.approx([value(today)], rel=1e-12)
    assert pnl_of(config)[0] == pytest.approx([value(today * today / before) - value(today)], rel=1e-9)
    model = Model(job.portfolio.book, {}, job.market, job.scenarios.columns, job.coverage.layout, None)
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file["instrument"] = ["L"]
        write_model(file, model)
        stored = read_model(file)
    assert (
        stored.layout == model.layout and stored.market.flat_forward_names == model.market.flat_forward_names
    )
    assert stored.format_version == 2  # the hazard curve is flat forward in every case
