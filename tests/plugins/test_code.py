import shutil
import subprocess
import sys

import cloudpickle
import pytest

from fgbench import InputError
from fgbench.plugins import Code


def find(name, folder):
    return Code.find(name, "algorithm", [], folder)


def test_the_digest_follows_every_local_import_and_nothing_else(tmp_path):
    (tmp_path / "lib").mkdir()
    files = {
        "top_a.py": "import numpy\ndef f():\n    from lib import deep\n    return deep.X\n",
        "lib/deep.py": "from . import deeper\nX = deeper.Y\n",
        "lib/deeper.py": "Y = 1\n",
        "unrelated.py": "",
    }
    for name, source in files.items():
        (tmp_path / name).write_text(source)
    first = find("top_a:f", tmp_path)
    (tmp_path / "unrelated.py").write_text("Z = 2")
    (tmp_path / "top_a.py").write_bytes(files["top_a.py"].replace("\n", "\r\n").encode())
    assert find("top_a:f", tmp_path).digest == first.digest
    assert first.load()() == 1

    (tmp_path / "lib/deeper.py").write_text("Y = 2\n")
    second = find("top_a:f", tmp_path)
    assert second.digest != first.digest
    assert second.load()() == 2


def test_code_runs_where_its_folder_does_not_exist(tmp_path):
    folder = tmp_path / "project"
    (folder / "parts").mkdir(parents=True)
    (folder / "top_b.py").write_text("from parts.one import X\ndef f(): return X\n")
    (folder / "parts/one.py").write_text("X = 42\n")
    shipped = cloudpickle.dumps(find("top_b:f", folder))
    shutil.rmtree(folder)
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).load()())"
    assert subprocess.check_output([sys.executable, "-c", program], input=shipped).strip() == b"42"


def test_a_notebooks_function_has_one_digest_in_every_process():
    def digest(scale=2, helper="x + 1", padding=""):
        program = f"""{padding}
import numpy as np
from fgbench.plugins import Code
TABLE, NAMES = np.arange(3) * {scale}, {{"a", "b", "c"}}
class Helper:
    def apply(self, x): return {helper}
def solve(model): return [Helper().apply(t) for t in TABLE if "a" in NAMES]
print(Code.find(solve, "algorithm", [], None).digest)"""
        return subprocess.check_output([sys.executable, "-c", program])

    assert digest() == digest(padding="\n\nunrelated = 1")
    assert len({digest(), digest(scale=3), digest(helper="x + 2")}) == 3


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("nowhere:f", "", "no module 'nowhere'"),
        ("top_c.py:f", "", "write top_c:f"),
        ("top_c:solv", "def solve(): pass", "Did you mean 'solve'"),
        ("top_c:f", "\ndef f(:", r"top_c\.py: line 2"),
        ("top_c:f", "\n\nimport missing_package", r"missing_package.*top_c\.py, line 3"),
        ("top_c:f", "f = 3", "not a function"),
    ],
)
def test_mistakes_are_named(tmp_path, name, source, message):
    (tmp_path / "top_c.py").write_text(source)
    with pytest.raises(InputError, match=message):
        find(name, tmp_path).load()
