"""Writes docs/options.md from the declarations."""

from plimsoll.cli.option_flags import flag_names
from plimsoll.loaders.registry import all_loaders
from plimsoll.options.batch import BatchOptions
from plimsoll.options.declare import Option, Options
from plimsoll.options.load import LoadOptions
from plimsoll.options.remote import RemoteOptions
from plimsoll.options.sampling import SamplingOptions

_INTRODUCTION = """\
# Commands and options

<!-- Written by `python -m plimsoll.cli.reference`; change the declarations, not this file. -->

`./start.sh ARGS`, `python server.py ARGS` and `plimsoll ARGS` are one program. Results go to standard output,
progress and logs to standard error. `-` and `_` are the same in a flag.

| Command | Does |
|---|---|
| (none) | Serves the page on `--listen-port` (7860, or the next free port), with `--model` loaded if one is named. `GET /health` answers 200 from then on. `--no-auto-launch` opens no browser; `--idle-timeout MINUTES` unloads an idle model; `--queue-limit N` bounds the replies that run or wait |
| `--api`, `--nowebui` | Also or only serves [the API](api.md). That page has the flags for access too |
| `doctor [--json]` | Prints the hardware, each loader's state and all versions, for a bug report |
| `doctor --smoke-test [LOADERS]` | Runs a small model on each loader, as [`./start.sh update`](install.md#updating) does |
| `plan --model M [--json]` | What a model would take, and whether it fits: see [memory](memory.md) |
| `bench --model M` | Finds the fastest load options, or measures perplexity: see [tuning](tuning.md) |
| `download`, `convert` | See [models](models.md) |
| `batch`, `compare` | See [batches and comparisons](batch.md) |
| `--loader remote --remote-url URL` | Uses [a model on another computer](remote.md), also for `batch` and `summarize` |
| `--lora NAME`, `--lora-dir FOLDER` | Applies [adapters](adapters.md), and names a further folder of them |
| `import-textgen DIR` | See [coming from text-generation-webui](from-textgen.md), also for its flags and `CMD_FLAGS.txt` |

Every command takes `--user-data-dir FOLDER`, `--verbose` and `--config FILE.yaml`. The file's keys are flags, in
any of their spellings. The command line wins over it, and keys of other commands are passed over, so that one file
can serve them all.

```yaml
model: HuggingFaceTB/SmolLM2-360M-Instruct
n_ctx: 8192
do_sample: false
stop: ["###", "\\n\\n"]
```

Sampling flags and `--preset NAME` apply for that run, over the model's recommended sampling: see
[which sampling applies](sampling.md#which-sampling-applies). A switch is turned off with `--no-NAME`.
"""  # noqa: E501


def options_page() -> str:
    tables: dict[str, type[Options]] = {
        "Loading": LoadOptions,
        "Remote server": RemoteOptions,
        "Sampling": SamplingOptions,
        "Batches": BatchOptions,
    }
    return _INTRODUCTION + "".join(f"\n## {title}\n\n{_table(kind)}" for title, kind in tables.items())


def _table(kind: type[Options]) -> str:
    rows = [f"| {' | '.join(_cells(option, kind))} |\n" for option in kind.declared().values()]
    return "| Flag | Default | Meaning |\n|---|---|---|\n" + "".join(rows)


def _cells(option: Option, kind: type[Options]) -> list[str]:
    switches = [f"--{name.replace('_', '-')}" for name in option.about.switches]
    meaning = [option.about.help]
    if option.choices:
        meaning.append(f"One of {', '.join(f'`{choice}`' for choice in option.choices)}.")
    takers = [name for name, loader in all_loaders().items() if option.name in loader.option_names]
    if kind is LoadOptions and 0 < len(takers) < len(all_loaders()):
        meaning.append(f"For {' and '.join(takers)}.")
    flags = ", ".join(f"`{flag}`" for flag in flag_names(option) + switches)
    return [flags, _default(option), " ".join(meaning).replace("|", "\\|")]


def _default(option: Option) -> str:
    if option.default is None:
        return "automatic"
    if option.default == "":
        return "none"
    if option.kind is bool:
        return "on" if option.default else "off"
    if option.kind in (tuple, dict):
        return ", ".join(f"`{repr(item)[1:-1]}`" for item in option.default) or "none"
    return f"{option.default:g}" if option.kind is float else str(option.default)


if __name__ == "__main__":
    print(options_page(), end="")
