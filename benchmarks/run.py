"""Fill the tables of docs/benchmarks.md: all of them, or those named as arguments."""

import sys

import pandas as pd

from .beside_ocean import beside_ocean
from .causes import in_a_world
from .growth import with_larger_jobs
from .peers import compare
from .policies import under_policies
from .report import publish
from .studies import fitting, generator_ablation, optimum, portfolio, reading, scaling, survival
from .tasks import TABLES, load_task
from .wide import on_wide_tables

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
WITH_OWN_TABLES = {
    "policies": under_policies,
    "causes": in_a_world,
    "wide": on_wide_tables,
    "growth": with_larger_jobs,
}


def main():
    wanted = sys.argv[1:] or [*STUDIES, "scale", *WITH_OWN_TABLES]
    tasks = {name: load_task(name) for name in TABLES if set(wanted) - set(WITH_OWN_TABLES)}
    explainers = {name: task.explainer() for name, task in tasks.items()}
    for study in wanted:
        if study in WITH_OWN_TABLES:
            lines = list(WITH_OWN_TABLES[study]())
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
