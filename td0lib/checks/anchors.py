"""The ids that claims, checks and errata have on their pages.

An id depends only on the text that it is made from, so a link survives edits to the rest of a page.
"""

import re
import unicodedata

# Titles often differ in one of these signs only, as the two cases of a lemma do.
_SIGN_NAMES = str.maketrans({"<": " lt ", ">": " gt ", "*": " star ", "+": " plus "})
_TEX_MARKUP = re.compile(
    r"\\(math[a-z]+|operatorname|text|[td]?frac|left|right|[lr]?[vV]ert)(?![a-zA-Z])"
)


def create_anchor(*parts: str) -> str:
    r"""Return the words of `parts` in lower case, joined by hyphens.

    Parameters
    ----------
    *parts : str
        Text that may contain TeX, such as a claim's id and the title of one of its checks.

    Examples
    --------
    >>> create_anchor("lemma-B.1")
    'lemma-b-1'
    >>> create_anchor("lemma-5.8", r"The paper's $C_{\mathrm{m2}}$, for $\lambda>1/2$")
    'lemma-5-8-the-papers-c-m2-for-lambda-gt-1-2'
    """
    text = _TEX_MARKUP.sub(" ", " ".join(parts)).translate(_SIGN_NAMES)
    text = unicodedata.normalize("NFKC", text).lower().replace("'s", "s")
    return "-".join(re.findall(r"[^\W_]+", text))
