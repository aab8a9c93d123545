"""`mlflow models serve` answers on loopback, from an environment that has only the model's requirements."""

import importlib.metadata
import os
import signal
import socket
import subprocess
import time
import venv
from base64 import b64encode
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pytest
import requests
from helpers.exports import assert_same_columns, write_awkward_rows
from helpers.mixed_data import node, write_listings
from helpers.support import SMALL
from packaging.requirements import Requirement

import phoenix

pytestmark = pytest.mark.mlflow


def needed(requirements, extras=("",), found=None):
    """Returns the installed packages that pip would install for these requirements."""
    found = {} if found is None else found
    for wanted in map(Requirement, requirements):
        if not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in extras):
            package = importlib.metadata.distribution(wanted.name)
            assert wanted.specifier.contains(package.version, prereleases=True), wanted
            if (key := (package.name, *sorted(wanted.extras))) not in found:
                found[key] = package
                needed(package.requires or (), ("", *wanted.extras), found)
    return found.values()


def make_environment(folder, requirements):
    """Makes a virtual environment of links to those packages, which takes no download and no time."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    for package in needed(requirements):
        for name in {file.parts[0] for file in package.files} - {"__pycache__"}:
            if name != ".." and not (site / name).exists():
                (site / name).symlink_to(package.locate_file(name))
        for script in package.entry_points.select(group="console_scripts"):
            code = f"from {script.module} import {script.attr}\n{script.attr}()\n"
            (folder / "bin" / script.name).write_text(f"#!{folder}/bin/python\n{code}")
            (folder / "bin" / script.name).chmod(0o755)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return variables | {"PATH": f"{folder}/bin{os.pathsep}{os.environ['PATH']}"}


@contextmanager
def serving(model, variables):
    """Yields a function that posts to the model's server."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = f"mlflow models serve -m {model} --env-manager local --host 127.0.0.1 --port {port}".split()
    with (
        subprocess.Popen(command, env=variables, start_new_session=True) as server,
        requests.Session() as client,
    ):
        client.trust_env = False  # No proxy is to be asked for loopback.
        try:
            deadline = time.monotonic() + 600
            while True:
                assert server.poll() is None and time.monotonic() < deadline
                with suppress(requests.RequestException):
                    if client.get(f"http://127.0.0.1:{port}/ping", timeout=5).ok:
                        break
                time.sleep(0.5)
            url = f"http://127.0.0.1:{port}/invocations"
            yield lambda body, kind: client.post(url, body, headers={"Content-Type": kind}, timeout=120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def test_the_server_answers_as_predict_does(in_tmp, trained_here):
    listings = write_listings("rows.csv", 80)[["review", "photo"]]
    write_awkward_rows("rows.csv")
    pd.read_csv("rows.csv", dtype=str).join(listings).to_csv("rows.csv", index=False)
    graph = (
        node("EMBEDDING_BAG", "review_ngrams", width=8),
        node("JOIN", "table", "photo_pixels", 0),
        node(SMALL, 1),
    )
    Path("spec.pbtxt").write_text(f"data {{ ngrams: true }} replay {{ towers {{ {' '.join(graph)} }} }}")
    options = {"data": "rows.csv", "label": "stars", "task": "classification", "train_steps": 30, "folds": 2}
    result = phoenix.replay(spec="spec.pbtxt", out="run", verbose=False, **options)
    result.export("mlflow", "exported").rename("model")
    variables = make_environment(in_tmp / "env", Path("model/requirements.txt").read_text().split())
    tried = subprocess.run(["python", "-c", "import phoenix"], env=variables, capture_output=True, text=True)
    assert "No module named 'phoenix'" in tried.stderr

    expected, paths = result.predictions("rows.csv"), pd.read_csv("rows.csv")
    photos = paths["photo"].map(lambda path: b64encode(Path(path).read_bytes()).decode(), na_action="ignore")
    frame = paths.assign(photo=photos)
    assert photos.isna().any()
    with serving("model", variables) as post:
        for body, kind in (
            (frame.to_csv(index=False).encode(), "text/csv"),
            (f'{{"dataframe_records": {frame.to_json(orient="records")}}}', "application/json"),
            (f'{{"dataframe_split": {frame.to_json(orient="split")}}}', "application/json"),
        ):
            answer = post(body, kind)
            assert answer.ok, answer.text
            assert_same_columns(pd.DataFrame(answer.json()["predictions"]), expected)
        for rows, complaint in (
            (frame.assign(age="old"), "is not a number"),
            (paths, "not a file's content"),
        ):
            refusal = post(rows.to_csv(index=False).encode(), "text/csv")
            assert (refusal.status_code, complaint in refusal.text) == (400, True), refusal.text
