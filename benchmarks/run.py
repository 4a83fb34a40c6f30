"""Fill the tables of docs/benchmarks.md: all of them, or those named as arguments."""

import sys

import pandas as pd

from .beside_ocean import beside_ocean
from .peers import compare
from .policies import under_policies
from .report import publish
from .studies import fitting, generator_ablation, optimum, portfolio, reading, scaling, survival
from .tasks import TABLES, load_task

STUDIES = {
    "peers": compare,
    "generator": generator_ablation,
    "optimum": optimum,
    "ocean": beside_ocean,
    "reading": reading,
    "portfolio": portfolio,
    "fit": fitting,
    "retraining": survival,
}


def main():
    wanted = sys.argv[1:] or [*STUDIES, "scale", "policies"]
    tasks = {} if wanted == ["policies"] else {name: load_task(name) for name in TABLES}
    explainers = {name: task.explainer() for name, task in tasks.items()}
    for study in wanted:
        if study == "policies":
            lines = list(under_policies())
        elif study == "scale":
            lines = list(scaling(tasks["adult"], explainers["adult"]))
        else:
            lines = [
                line
                for name in tasks
                for line in STUDIES[study](name, tasks[name], explainers[name])
            ]
        publish("benchmarks.md", study, pd.DataFrame(lines))


if __name__ == "__main__":
    main()
