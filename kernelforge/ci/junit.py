"""JUnit's XML, which most CI systems show as a list of tests."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kernelforge._text import plain
from kernelforge.ci.case import Case
from verification.emulator.findings import Finding


def junit_of(cases: Sequence[Case]) -> bytes:
    """A fault of the code is a failure. What could not be judged is an error."""
    counts = {
        "tests": len(cases),
        "failures": sum(bool(each.errors) for each in cases),
        "errors": sum(not (each.is_judged or each.errors) for each in cases),
    }
    root = Element("testsuites", {name: str(count) for name, count in counts.items()})
    suite = SubElement(root, "testsuite", root.attrib, name="KernelForge")
    for case in cases:
        message = plain(case.facts["message"])  # XML has no way to write control characters.
        test = SubElement(suite, "testcase", classname="KernelForge", name=plain(case.name))
        test.set("file", plain(str(case.file)))
        if stages := case.facts.get("stages"):
            test.set("time", f"{sum(each['seconds'] for each in stages):.3f}")
        if errors := case.errors:
            failure = SubElement(test, "failure", type=errors[0].kind)
            failure.set("message", plain(errors[0].message))
            failure.text = "\n".join(map(_described, errors))
        elif not case.is_judged:
            SubElement(test, "error", type=case.facts["status"], message=message)
        warnings = (_described(each) for each in case.findings if each.severity != "error")
        SubElement(test, "system-out").text = "\n".join([message, *warnings])
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _described(finding: Finding) -> str:
    places = "".join(f"{file}:{line}: " for file, line in dict.fromkeys(finding.places))
    return plain(f"{places}{finding.message} [{finding.kind}]")
