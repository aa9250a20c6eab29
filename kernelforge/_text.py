"""Makes a candidate's text safe to print."""


def plain(text: str) -> str:
    """It must not steer a terminal, or break an XML file."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)
