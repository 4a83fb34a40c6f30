"""An editable install sees every file, so only these tests notice one that a wheel would lack."""

from configparser import ConfigParser

from tests.helpers import ROOT

SETUP = ConfigParser()
SETUP.read(ROOT / "setup.cfg")
FILES = [
    path
    for path in (ROOT / "sklearn_fcx").rglob("[!.]*")
    if path.is_file() and "__pycache__" not in path.parts
]


def package_of(path):
    return ".".join(path.parent.relative_to(ROOT).parts)


def test_every_package_is_listed():
    listed = SETUP["options"]["packages"].split()
    assert {package_of(path) for path in FILES} == set(listed) - {"sklearn_fcx.data"}


def test_every_file_that_is_not_python_is_listed():
    def is_listed(path):
        patterns = SETUP["options.package_data"].get(package_of(path), "").replace(",", " ")
        return any(map(path.match, ["*.py", *patterns.split()]))

    assert [path for path in FILES if not is_listed(path)] == []
