"""Prints the table of docs/performance.md: our speed against stock Estimator, Keras 3 and JAX.

Run `make bench`. The contenders of a row take turns, each in a fresh process. A ratio is taken
within a round, and a cell is the median of the rounds.
"""

import argparse
import functools
import statistics

from benchmarks.speed import job_rows, other_rows

_UNITS = {"seconds": " s", "seconds_to_first_step": " s", "peak_mib": " MiB"}
_SINGLE = ("Ratio", "Limit", "oneDNN")


def medians(rounds):
    return {key: statistics.median(each[key] for each in rounds) for key in rounds[0]}


def show(name, references, ratios, unit=""):
    figures = ", ".join(f"{who}: {float(f'{x:.3g}'):,g}{unit}" for who, x in references.items())
    cells = [f"{ratios[key]:.2f}" if key in ratios else "" for key in _SINGLE]
    for call in job_rows.CALLS:
        cells.append(
            ", ".join(f"{x:.1f}" for key, x in ratios.items() if key.startswith(f"{call},"))
        )
    print("|", " | ".join([name, figures, *cells]), "|", flush=True)


def measure(name, one_round, rounds, unit=""):
    """Prints a row, and returns its ratios."""
    taken = [one_round() for _ in range(rounds)]
    references, ratios = medians([x for x, _ in taken]), medians([x for _, x in taken])
    show(name, references, ratios, unit)
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stock-python", required=True, help="One with TensorFlow 2.15.1 and JAX.")
    parser.add_argument("--python-1-15", help="One with TensorFlow 1.15, for the scripts.")
    parser.add_argument("--rounds", type=int, default=1)
    names = [*job_rows.JOBS, *other_rows.comparisons(None, None)]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    given = parser.parse_args()
    pythons = given.stock_python, given.python_1_15

    columns = ["Row", "References", *_SINGLE, *job_rows.CALLS]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    rows = []
    for name in filter(given.only.__contains__, job_rows.JOBS):
        ratios = measure(name, functools.partial(job_rows.one_round, name, *pythons), given.rounds)
        rows += [ratios] if name in job_rows.MAIN_JOBS else []
        if name == job_rows.MAIN_JOBS[-1] and len(rows) == len(job_rows.MAIN_JOBS):
            means = {key: statistics.geometric_mean(x[key] for x in rows) for key in ratios}
            show("Geometric mean", {}, means)
    for name, comparison in other_rows.comparisons(*pythons).items():
        if name in given.only:
            one_round = functools.partial(other_rows.one_round, comparison)
            measure(name, one_round, given.rounds, _UNITS.get(comparison.reading, ""))
    print(f"\nA large product reaches {job_rows.best_rate(given.stock_python) / 1e9:.0f} GFLOPS.")


if __name__ == "__main__":
    main()
