"""Fivelock as a user gets it. The dependencies are this environment's; only Fivelock itself is installed."""

import json
import os
import shutil
import subprocess
import sys

import pytest

PACKAGES = ("fivelock", "fivelock_dashboard", "fivelock_data", "fivelock_templates")
PROJECT = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "core", "dashboard", "data", "templates")


def call(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory, pytestconfig):
    """The working tree as a repository of its own, so that the test needs no commit and no checkout."""
    folder = tmp_path_factory.mktemp("repository")
    for name in PROJECT:
        source = pytestconfig.rootpath / name
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        call(*git, *words, cwd=folder, env={k: v for k, v in os.environ.items() if not k.startswith("GIT_")})
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_install_runs_the_main_job_outside_the_checkout(repository, home, tmp_path, route):
    pip, target = [sys.executable, "-m", "pip", "--disable-pip-version-check"], tmp_path / "site"
    source = f"git+{repository.as_uri()}"
    if route == "wheel":
        call(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        (source,) = tmp_path.glob("*.whl")
    call(*pip, "install", "--no-deps", "--no-compile", "--target", target, source)

    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(target), "FIVELOCK_HOME": str(home)}}
    where = f"for name in {PACKAGES}: print(__import__(name).__file__)"
    assert all(line.startswith(str(target)) for line in call(sys.executable, "-c", where, **outside).splitlines())
    fivelock = [sys.executable, target / "bin" / "fivelock"]
    document = json.loads(call(*fivelock, "run", target / "fivelock_data" / "demo.toml", "--json", **outside))
    assert len(document["releases"][0]["rows"]) == 4
    call(*fivelock, "report", "rand-demo", "-o", "report.pdf", **outside)
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
