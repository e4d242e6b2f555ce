"""The code in the manual. A snippet is a comment line and the code that follows it."""

import re

from services.installed import REPOSITORY


def snippet(section: str, comment: str, examples: dict[str, object], page: str = "engines") -> str:
    """Finds a snippet, and replaces each example value in it with the real one."""
    text = (REPOSITORY / "docs" / f"{page}.md").read_text()
    text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    found = re.search(rf"^(?:#|--) {comment}\n(.*?)^(?:# |-- |```)", text, re.M | re.S)
    assert found, f"the {section} section has no snippet called {comment!r}"
    # One pass, so that a real value is never taken for an example.
    pattern = "|".join(re.escape(example) for example in examples)
    return re.sub(pattern, lambda match: str(examples[match[0]]), found[1].strip())
