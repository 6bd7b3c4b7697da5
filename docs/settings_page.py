"""Writes docs/settings.md from the schema: `python -m docs.settings_page`."""

from itertools import groupby
from pathlib import Path

from mlplab.settings.edit import format_value
from mlplab.settings.keys import keys

PAGE = Path(__file__).with_name("settings.md")

OPENING = """\
# Settings

<!-- Written by `python -m docs.settings_page`. Edit mlplab/settings/schema/ instead. -->

A preset is a TOML file in UTF-8, of at most 1 MB. Every key is optional.

```toml
name = "wide"
description = "One wide layer on the spirals."

[data]
source = "spirals"

[model]
hidden = [512]
```

Paths in a preset are relative to the preset. `--set KEY=VALUE` overrides a key with a TOML value
or a bare word: `--set model.hidden=64,32 --set optimizer.name=sgd`. A preset may also hold a
[`[sweep]` table](sweeps.md) and [the steps of a lesson](teaching.md).

Some details that the tables leave out:

- A hidden layer runs linear, batch norm, activation, dropout, in that order. A batch of one example
  has no variance, so batch norm uses its running statistics for it.
- Weight decay is as in `torch.optim`. It and L1 apply to every parameter, after clipping, and are
  not counted in the reported loss. Label smoothing applies to the training loss only.
- The schedule `plateau` halves the learning rate after every 3 epochs with no better validation
  loss.
- The augmentation `shift` moves an image by up to 1 pixel, `rotate` turns it by up to 10°, and
  `noise` adds a tenth of each input's standard deviation.
"""


def page() -> str:
    lines = [OPENING]
    for section, members in groupby(keys().values(), lambda key: key.name.split(".")[0]):
        lines += [f"## [{section}]\n", "| Key | Default | Meaning | Allowed |", "|---|---|---|---|"]
        for key in members:
            usual = f" Usually {key.usual}." if key.usual else ""
            default = format_value(key.default) or '""'
            lines.append(f"| `{key.name}` | `{default}` | {key.help}{usual} | {key.allowed} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
