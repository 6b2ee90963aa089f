import argparse
import re
from pathlib import Path

from benchmarks import harness, report
from benchmarks.tables import TABLES

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description="Measures the missing rows of a table, then updates docs/results.md.",
        epilog="\n".join(f"{name:12} {table.about}" for name, table in TABLES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("tables", nargs="+", choices=TABLES, metavar="TABLE")
    parser.add_argument(
        "--data", type=Path, help="the data folder; EPF and ETT download without it"
    )
    parser.add_argument("--jobs", type=int, default=1, help="accuracy rows at once, a core each")
    parser.add_argument(
        "--only", type=re.compile, default="", help="a pattern that rows must match"
    )
    parser.add_argument("--again", action="store_true", help="measure finished rows anew")
    arguments = parser.parse_args()
    for name in arguments.tables:
        harness.run(
            name, TABLES[name], arguments.data, arguments.jobs, arguments.only, arguments.again
        )
        print(harness.read(name).to_string(index=False))
    report.publish()
