"""The Open Source Risk Engine on netting sets of swaps, under Hull-White on one flat curve.

It is run as a process, on a folder that holds `problem.json`, and prints its figures as JSON.
"""

from __future__ import annotations

import csv
import json
import os
import sys
import time
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

INDEX, OVERNIGHT, CURVE = "EUR-FLAT-6M", "EUR-ESTER", "Yield/EUR/FLAT"
_NO_HOLIDAYS = "NullCalendar"


def _grow(parent: ElementTree.Element, content: Any) -> None:
    """A dict's keys are tags, `@` marks an attribute and `#` the text, and a list repeats its tag."""
    for key, value in content.items() if isinstance(content, dict) else [("#", content)]:
        if key == "#":
            parent.text = str(value).lower() if isinstance(value, bool) else str(value)
        elif key.startswith("@"):
            parent.set(key[1:], value)
        else:
            for each in value if isinstance(value, list) else [value]:
                _grow(ElementTree.SubElement(parent, key), each)


def _write(name: str, root: str, content: dict[str, Any]) -> None:
    _grow(element := ElementTree.Element(root), content)
    ElementTree.ElementTree(element).write(name)


def _named(**values: object) -> dict[str, Any]:
    return {"Parameter": [{"@name": name, "#": value} for name, value in values.items()]}


def _trade(swap: dict[str, Any]) -> dict[str, Any]:
    def leg(kind: str, tenor: str, is_paid: bool, rate: dict[str, Any]) -> dict[str, Any]:
        rules = {"StartDate": swap["start_date"], "EndDate": swap["maturity"], "Tenor": tenor}
        rules |= {"Calendar": "WeekendsOnly", "Convention": "F", "TermConvention": "F", "Rule": "Backward"}
        terms = {"LegType": kind, "Payer": is_paid, "Currency": "EUR", "DayCounter": "A365"}
        sizes = {"Notionals": {"Notional": abs(swap["quantity"])}, "PaymentConvention": "F"}
        return {**terms, **sizes, "ScheduleData": {"Rules": rules}, f"{kind}LegData": rate}

    fixed = leg("Fixed", "1Y", swap["quantity"] < 0, {"Rates": {"Rate": swap["receive_fixed_rate"]}})
    floating = leg("Floating", "6M", swap["quantity"] > 0, {"Index": INDEX, "FixingDays": 0})
    envelope = {"CounterParty": "PARTY", "NettingSetId": swap["netting_set"]}
    return {
        "@id": swap["id"],
        "TradeType": "Swap",
        "Envelope": envelope,
        "SwapData": {"LegData": [fixed, floating]},
    }


def _netting_set(name: str, threshold: float | None) -> dict[str, Any]:
    if threshold is None:
        return {"NettingSetId": name, "ActiveCSAFlag": False}
    terms: dict[str, Any] = {"Bilateral": "Bilateral", "CSACurrency": "EUR", "Index": OVERNIGHT}
    for side in ("Pay", "Receive"):
        terms[f"Threshold{side}"] = threshold
        terms |= {f"MinimumTransferAmount{side}": 0, f"CollateralCompoundingSpread{side}": 0}
    terms["IndependentAmount"] = {"IndependentAmountHeld": 0, "IndependentAmountType": "FIXED"}
    terms["MarginingFrequency"] = {"CallFrequency": "1D", "PostFrequency": "1D"}
    terms |= {"MarginPeriodOfRisk": "2W", "EligibleCollaterals": {"Currencies": {"Currency": "EUR"}}}
    return {"NettingSetId": name, "ActiveCSAFlag": True, "CSADetails": terms}


def _write_market(problem: dict[str, Any]) -> None:
    zeros = [f"ZERO/RATE/EUR/FLAT/A365/{tenor}" for tenor in ("1Y", "70Y")]
    hazard, recovery = "HAZARD_RATE/RATE/PARTY/SR/EUR/1Y", "RECOVERY_RATE/RATE/PARTY/SR/EUR"
    quotes = {
        **dict.fromkeys(zeros, problem["rate"]),
        hazard: problem["hazard"],
        recovery: problem["recovery"],
    }
    Path("market.txt").write_text("".join(f"{problem['today']} {name} {at}\n" for name, at in quotes.items()))
    Path("fixings.txt").write_text("")
    zero = {"Id": "ZERO", "TenorBased": True, "DayCounter": "A365", "Compounding": "Continuous"}
    zero |= {"TenorCalendar": _NO_HOLIDAYS, "SpotLag": 0, "SpotCalendar": _NO_HOLIDAYS, "RollConvention": "U"}
    index = {"Id": INDEX, "FixingCalendar": "WeekendsOnly", "DayCounter": "A365", "SettlementDays": 0}
    index |= {"BusinessDayConvention": "F", "EndOfMonth": False}
    credit = {"Id": "CREDIT", "SettlementDays": 0, "Calendar": _NO_HOLIDAYS, "Frequency": "Quarterly"}
    credit |= {"PaymentConvention": "U", "Rule": "Forward", "DayCounter": "A365"}
    credit |= {"SettlesAccrual": True, "PaysAtDefaultTime": True}
    _write("conventions.xml", "Conventions", {"Zero": zero, "IborIndex": index, "CDS": credit})

    common = {"CurveDescription": "", "Currency": "EUR", "DiscountCurve": ""}
    segment = {"Type": "Zero", "Quotes": {"Quote": zeros}, "Conventions": "ZERO"}
    default = {"CurveId": "PARTY", **common, "Type": "HazardRate", "DayCounter": "A365"}
    default |= {"RecoveryRate": recovery, "Quotes": {"Quote": hazard}, "Conventions": "CREDIT"}
    curves = {"YieldCurves": {"YieldCurve": {"CurveId": "FLAT", **common, "Segments": {"Direct": segment}}}}
    _write("curves.xml", "CurveConfiguration", {**curves, "DefaultCurves": {"DefaultCurve": default}})
    uses = {
        "DiscountingCurves": {"DiscountingCurve": {"@currency": "EUR", "#": CURVE}},
        "IndexForwardingCurves": {"Index": [{"@name": name, "#": CURVE} for name in (INDEX, OVERNIGHT)]},
        "DefaultCurves": {"DefaultCurve": {"@name": "PARTY", "#": "Default/EUR/PARTY"}},
    }
    _write("today.xml", "TodaysMarket", {name: {"@id": "default", **own} for name, own in uses.items()})


def _write_simulation(problem: dict[str, Any]) -> None:
    def constant(kind: str, value: float) -> dict[str, Any]:
        return {
            "Calibrate": "N",
            f"{kind}Type": "HullWhite",
            "ParamType": "Constant",
            "TimeGrid": "",
            "InitialValue": value,
        }

    model = {
        "@ccy": "default",
        "CalibrationType": "None",
        "ParameterTransformation": {"ShiftHorizon": 0, "Scaling": 1},
    }
    model |= {kind: constant(kind, problem[kind.lower()]) for kind in ("Volatility", "Reversion")}
    euro, tenors = {"Currency": "EUR"}, "2W,1M,3M,6M,1Y,18M,2Y,3Y,4Y,5Y,6Y,7Y,8Y,10Y,12Y,15Y,20Y,25Y"
    drawing = {
        "Discretization": "Exact",
        "Grid": problem["grid"],
        "Calendar": _NO_HOLIDAYS,
        "DayCounter": "A365",
    }
    drawing |= {
        "Sequence": "SobolBrownianBridge",
        "Scenario": "Simple",
        "Seed": 1,
        "Samples": problem["paths"],
    }
    models = {
        "DomesticCcy": "EUR",
        "Currencies": euro,
        "BootstrapTolerance": 1e-4,
        "InterestRateModels": {"LGM": model},
    }
    models |= {"ForeignExchangeModels": "", "InstantaneousCorrelations": ""}
    market = {"BaseCurrency": "EUR", "Currencies": euro, "Indices": {"Index": [INDEX, OVERNIGHT]}}
    market["YieldCurves"] = {
        "Configuration": {"Tenors": tenors, "Interpolation": "LogLinear", "Extrapolation": "Y"}
    }
    market |= {
        "AggregationScenarioDataCurrencies": euro,
        "AggregationScenarioDataIndices": {"Index": OVERNIGHT},
    }
    _write(
        "simulation.xml", "Simulation", {"Parameters": drawing, "CrossAssetModel": models, "Market": market}
    )

    regression = {
        "BasisFunction": "Monomial",
        "BasisFunctionOrder": 6,
        "Sequence": "MersenneTwisterAntithetic",
    }
    regression = {
        f"Training.{name}": value
        for name, value in (regression | {"Seed": 2, "Samples": problem["paths"]}).items()
    }
    regression |= {"Pricing.Sequence": "SobolBrownianBridge", "Pricing.Seed": 3, "Pricing.Samples": 0}
    regression |= {"BrownianBridgeOrdering": "Steps", "SobolDirectionIntegers": "JoeKuoD7"}
    for file, name, engine, settings in (
        ("engines.xml", "DiscountedCashflows", "DiscountingSwapEngine", {}),
        (
            "amc.xml",
            "CrossAssetModel",
            "AMC",
            _named(**regression, MinObsDate=True, RegressionOnExerciseOnly=False),
        ),
    ):
        product = {
            "@type": "Swap",
            "Model": name,
            "ModelParameters": "",
            "Engine": engine,
            "EngineParameters": settings,
        }
        _write(
            file, "PricingEngines", {"Product": product, "GlobalParameters": _named(AllowModelFallbacks=True)}
        )


def _write_run(problem: dict[str, Any]) -> None:
    sets = sorted({swap["netting_set"] for swap in problem["swaps"]})
    _write("portfolio.xml", "Portfolio", {"Trade": [_trade(swap) for swap in problem["swaps"]]})
    _write(
        "netting.xml",
        "NettingSetDefinitions",
        {"NettingSet": [_netting_set(at, problem["threshold"]) for at in sets]},
    )
    files = {
        "marketData": "market.txt",
        "fixingData": "fixings.txt",
        "curveConfig": "curves.xml",
        "log": "log.txt",
    }
    files |= {"conventions": "conventions.xml", "marketConfig": "today.xml", "pricingEngines": "engines.xml"}
    setup = {f"{name}File": file for name, file in (files | {"portfolio": "portfolio.xml"}).items()}
    common = {"active": "Y", "baseCurrency": "EUR", "observationModel": "Disable"}
    method = {
        "amc": "Y" if problem["regression"] else "N",
        "amcTradeTypes": "Swap",
        "amcPricingEnginesFile": "amc.xml",
    }
    simulation = _named(
        **common, **method, simulationConfigFile="simulation.xml", pricingEnginesFile="engines.xml"
    )
    reports = {"exposureProfiles": "Y", "exposureProfilesByTrade": "N", "quantile": 0.975, "cva": "Y"}
    adjustments = _named(**common, **reports, csaFile="netting.xml", calculationType="Symmetric")
    sections = {
        "Setup": _named(
            **setup,
            asofDate=problem["today"],
            inputPath=".",
            outputPath="out",
            logMask=7,
            nThreads=1,
            observationModel="Disable",
        ),
        "Markets": _named(
            **dict.fromkeys(("lgmcalibration", "fxcalibration", "pricing", "simulation"), "default")
        ),
        "Analytics": {"Analytic": [{"@type": "simulation", **simulation}, {"@type": "xva", **adjustments}]},
    }
    _write("ore.xml", "ORE", sections)


def main(folder: str) -> None:
    """The figures are the first netting set's. The seconds leave out the import and the writing of inputs."""
    import ORE

    os.chdir(folder)
    Path("out").mkdir(exist_ok=True)
    problem = json.loads(Path("problem.json").read_text())
    for write in (_write_market, _write_simulation, _write_run):
        write(problem)
    parameters, first = ORE.Parameters(), min(swap["netting_set"] for swap in problem["swaps"])
    parameters.fromFile("ore.xml")
    started = time.process_time()
    ORE.OREApp(parameters, False).run()
    seconds = time.process_time() - started
    profile, adjustments = (
        list(csv.DictReader(Path(f"out/{name}.csv").read_text().splitlines()))
        for name in (f"exposure_nettingset_{first}", "xva")
    )
    figures = {name: [float(row[name]) for row in profile] for name in ("EPE", "ENE")}
    print(json.dumps({"cpu_seconds": seconds, "cva": float(adjustments[0]["CVA"]), **figures}))


if __name__ == "__main__":
    main(sys.argv[1])
