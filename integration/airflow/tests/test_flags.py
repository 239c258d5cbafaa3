"""Options can say all that the real binary's load takes."""

import re
import subprocess
from datetime import timedelta

from lakemerge_provider.hooks import LakemergeHook

# By what the help shows as a flag's value. The others take a word.
VALUES = {
    "": True,
    "N": 3,
    "TIME": timedelta(minutes=5),
    "SIZE": 1 << 30,
    "I/N": "0/2",
    "COL,...": ["a", "unit price"],
    "COL=TYPE,...": {"price": "decimal(10,2)"},
    "COL=V1[,V2]": {"op": ["D", "X"]},
    "KIND=ACTION,...": {"add": "hold"},
    "NAME=EXPR": {"both": "concat(a, ',', b = 1)"},
    "FORMAT": "json",
}


def test_every_flag_of_load_is_an_option(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    flags = dict(
        re.findall(r"(?m)^  (?:-\w, )?--([\w-]+) ?(\S*)", subprocess.check_output(["lakemerge", "help", "load"], text=True))
    )
    assert {"catalog", "derive", "sheet", "help"} <= flags.keys()
    options = {name.replace("-", "_"): VALUES.get(form, {"a": "b"} if "=" in form else "word") for name, form in flags.items()}
    # With --help among them, the binary reads each flag's value, and does not ask whether they go together.
    assert LakemergeHook().run("load", ["t", "in"], options).exit_code == 0
    assert LakemergeHook().run("load", ["t", "in"], options | {"max_files": "some"}).exit_code == 2
