"""`--extensions`, for every command that uses a model."""

import argparse


def add_extensions_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--extensions",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="Extensions to switch on for this run, in order.",
    )
