from contextlib import closing

import h5py

import riskcl
from riskcl.io.results.reader import ResultsFile
from tests.jobs import SMALL_JOB, write_job


def test_large_flows_have_their_own_datasets_and_share_their_times_with_the_legs(
    tmp_path, threads, monkeypatch
):
    monkeypatch.setattr("riskcl.io.results.flows._LARGE", 400)
    times, amounts = [0.1 * (1 + at) for at in range(60)], [100 / (1 + at) for at in range(60)]
    files = {
        "job.toml": SMALL_JOB["job.toml"].replace("[market]", 'cashflows = "cashflows.csv"\n[market]'),
        "portfolio.csv": "id,type,book,quantity\nannuity,cashflows,Life,2\n",
        "cashflows.csv": "id,time,amount\n" + "".join(map("annuity,{},{}\n".format, times, amounts)),
    }
    with riskcl.run(write_job(tmp_path, files), client=threads) as results:
        assert not results.verify().problems
    with h5py.File(results.path) as file:
        shared = [each == file["model/legs/0/time"] for each in file["model/flows/large"].values()]
    assert sorted(shared) == [False, True]
    with closing(ResultsFile(results.path)) as stored:
        [rows] = stored.flows().batches[0].flows
    assert rows["time"].tolist() == times and rows["amount"].tolist() == amounts
