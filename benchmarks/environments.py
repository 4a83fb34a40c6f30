"""Run other tools in environments of their own, as their requirements differ from ours."""

import pickle
import subprocess
import tempfile
from pathlib import Path

import sklearn


def make_environment(name, base_python, packages, alone=()):
    """The Python of a virtual environment with `packages`, and `alone` without dependencies."""
    folder = Path(__file__).parents[1] / name
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        subprocess.run([base_python, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet"]
        same_sklearn = f"scikit-learn=={sklearn.__version__}"  # to read the pickled model
        subprocess.run([*install, *packages, same_sklearn], check=True)
        if alone:
            subprocess.run([*install, "--no-deps", *alone], check=True)
        (folder / "ready").touch()
    return python


def run_worker(python, script, job, *arguments):
    """Run `script ARGUMENTS JOB_FILE RESULT_FILE`, and return what it pickled as its result."""
    with tempfile.TemporaryDirectory() as folder:
        job_file = Path(folder, "job")
        result_file = Path(folder, "result")
        job_file.write_bytes(pickle.dumps(job))
        command = [python, Path(__file__).with_name(script), *arguments, job_file, result_file]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{script} failed:\n{done.stderr[-2000:]}")
        return pickle.loads(result_file.read_bytes())
