"""Put a table of results into a page of the docs, between its two markers."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def publish(page, name, table):
    text = table.to_markdown(index=False, disable_numparse=True)
    print(text, flush=True)
    path = DOCS / page
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    content, n_found = pattern.subn(lambda m: f"{m[1]}\n{text}\n\n{m[2]}", path.read_text())
    if n_found != 1:
        raise ValueError(f"{path} needs one pair of markers: <!-- {name} --> and <!-- end -->.")
    path.write_text(content)
