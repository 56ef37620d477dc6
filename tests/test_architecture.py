"""The import contracts of pyproject.toml hold, and would catch a breach."""

import os
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

grimp = pytest.importorskip("grimp", reason="needs import-linter")

ROOT = Path(__file__).parents[1]


def lint(source):
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--config", ROOT / "pyproject.toml"]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(source)}, capture_output=True, text=True)


def test_imports_have_no_cycles_and_keep_inference_free_of_training():
    result = lint(ROOT / "src")
    assert result.returncode == 0, result.stdout + result.stderr


def test_no_module_is_in_a_cycle_with_its_own_package():
    """The contract sees only cycles between siblings."""
    graph = grimp.build_graph("vocaps", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


@pytest.mark.parametrize(
    ("module", "imported", "broken"),
    [("audio/convert.py", "vocaps.audio.source", "No import cycles"), ("errors.py", "torch", "the shells around it")],
)
def test_a_breach_is_caught_even_inside_a_function(tmp_path, module, imported, broken):
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("weights", "__pycache__"))
    with (tmp_path / "src/vocaps" / module).open("a") as file:
        file.write(f"\ndef later():\n    import {imported}\n")
    assert f"{broken} BROKEN" in lint(tmp_path / "src").stdout
