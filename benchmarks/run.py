"""Run the benchmarks, and print a Markdown table: ``python benchmarks/run.py [TOPIC ...]``.

Run it on a quiet machine. Times are CPU times on one thread, but wall times for two threads.
"""

import argparse
import importlib
import platform

from threadpoolctl import threadpool_info, threadpool_limits

TOPICS = (
    "search",
    "tpdml",
    "mcml",
    "penalty",
    "accuracy",
    "scale",
    "baselines",
    "embeddings",
    "marking",
    "lab",
    "release",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    topics = parser.parse_args().topics or TOPICS
    if not set(topics) <= set(TOPICS):
        parser.error(f"the topics are {', '.join(TOPICS)}")
    modules = [importlib.import_module(f"bench_{topic}") for topic in topics]
    blas = {
        f"{blas['internal_api']} {blas.get('architecture', '')}"
        for blas in threadpool_info()
        if blas["user_api"] == "blas"
    }
    print(f"Python {platform.python_version()} on {platform.machine()}, {', '.join(blas)}\n")
    print("| Work | Against | Measured | Target | Met |\n|---|---|---|---|---|")
    verdicts = {True: "yes", False: "**no**", None: ""}
    with threadpool_limits(1):
        for module in modules:
            for row in module.rows():
                verdict = verdicts[None if row.met is None else bool(row.met)]
                print("|", " | ".join([*row[:4], verdict]), "|", flush=True)


if __name__ == "__main__":
    main()
