import json
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from fivelock.audit import load_function
from fivelock.cli.audit import audit
from fivelock.cli.lint import lint
from fivelock.spec.errors import BadInput

app = typer.Typer()
app.command()(audit)
app.command()(lint)

NOISE = """
import math, os, random
def draw(scale):
    return int(scale * random.expovariate(1)) - int(scale * random.expovariate(1))
def count(values):
    return len(values) + draw(1)
def chatty(x):
    print("from Python")
    os.write(1, b"from below")
    return x
def two(x, epsilon):
    return x
LIMIT = 3
"""


@pytest.fixture
def noise(tmp_path):
    path = tmp_path / "noise.py"
    path.write_text(NOISE)
    return path


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def test_a_correct_function_exits_0_and_is_never_called_proved(noise):
    result = run("audit", f"{noise}:count", "--epsilon", 1, "--bounds", -5, 5, "--max-calls", 5000)
    assert result.exit_code == 0
    assert result.stdout.startswith("No violation found")


def test_a_violation_exits_3_and_the_function_cannot_spoil_the_json(noise):
    program = "import typer; from fivelock.cli.audit import audit; typer.run(audit)"
    arguments = [f"{noise}:chatty", "--epsilon", "1", "--claims", "laplace", "--json"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    document = json.loads(done.stdout)
    assert (done.returncode, document["violation"]) == (3, True)
    assert document["epsilon_lower_bound"] > 1
    assert {"code", "status", "message", "fix"} <= document["findings"][0].keys()


def test_a_seed_at_the_top_of_the_file_is_a_violation(noise):
    noise.write_text(NOISE + "random = random.Random(7)")
    result = run("audit", f"{noise}:count", "--epsilon", 1, "--bounds", 0, 1, "--json")
    assert [finding["code"] for finding in json.loads(result.stdout)["findings"]] == ["audit.fixed_seed"]


def test_a_library_is_audited_by_name():
    result = run("audit", "opendp", "--epsilon", 1, "--max-calls", 2000, "--json")
    assert (result.exit_code, json.loads(result.stdout)["fit"]["passed"]) == (0, True)
    with pytest.raises(BadInput, match='Did you mean "opendp"'):
        run("audit", "opndp", "--epsilon", 1)


@pytest.mark.parametrize(
    ("suffix", "words"),
    [
        ("", "names no function"),
        ("x:count", "cannot be read"),
        (":cuont", 'Did you mean "count"'),
        (":two", "exactly one input"),
        (":LIMIT", "not a function"),
    ],
)
def test_a_bad_target_is_explained(noise, suffix, words):
    with pytest.raises(BadInput, match=words):
        load_function(f"{noise}{suffix}")


def test_a_file_that_exits_on_loading_is_bad_input(noise):
    noise.write_text("raise SystemExit(0)")
    with pytest.raises(BadInput, match="failed to load"):
        load_function(f"{noise}:count")


def test_lint_exits_3_with_findings_and_0_without(tmp_path):
    faulty, clean = tmp_path / "faulty.py", tmp_path / "clean.py"
    faulty.write_text("import diffprivlib\nprint(diffprivlib.tools.mean(ages))")
    clean.write_text("print(1)")
    result = run("lint", clean, faulty, "--json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert result.exit_code == 3
    assert (finding["file"], finding["line"], finding["code"]) == (str(faulty), 2, "lint.missing_bounds")
    assert f"{faulty}:2: lint.missing_bounds" in run("lint", faulty).stdout
    assert run("lint", clean).exit_code == 0
