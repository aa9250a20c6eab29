import csv
import io
import subprocess

import pytest

from tests.verification.cuda.profiles.samples import COUNTERS, NSIGHT, TRACE, exported, real_ncu
from verification.core.errors import InputError
from verification.cuda.profiles.profile import Profile, hints_from
from verification.cuda.profiles.profilers import NSIGHT_FLAGS, read_profile


def profile_of(*texts):
    return read_profile({f"{place}.csv": text.encode() for place, text in enumerate(texts)})


def test_launches_of_one_kernel_are_weighed_by_their_time():
    profile = profile_of(NSIGHT)
    link, fill = profile.kernels
    assert (profile.device, link.launches, fill.launches) == ("Test GPU", 2, 1)
    assert link.figures["microseconds"] == pytest.approx(2000)
    assert link.figures["l2_hit_percent"] == pytest.approx(30)
    assert link.figures["sm_percent"] == 10.5
    assert link.figures["peak_dram_bytes_per_second"] == pytest.approx(3e12)
    assert "shared_percent" not in link.figures
    assert Profile.from_dict(profile.to_dict()) == profile


def test_each_finding_becomes_a_hint():
    hints = "\n".join(hints_from(profile_of(NSIGHT), call_microseconds=20_200))
    for said in ("link spills", "low occupancy, 30%", "64 KB of shared", "of 64 threads"):
        assert said in hints
    assert "fill<int> is only 1.0%" in hints
    assert "fill<int> has" not in hints
    assert "only 10% of the call" in hints


def test_a_trace_and_its_counters_are_joined():
    profile = profile_of(TRACE, COUNTERS)
    (tile,) = profile.kernels
    expected = {"microseconds": 10, "l2_hit_percent": 75, "occupancy_percent": 61.5}
    expected |= {"dram_bytes_per_second": 1.024e11, "flops_per_second": 2e12, "registers": 128}
    assert {key: tile.figures[key] for key in expected} == pytest.approx(expected)
    assert (tile.launches, tile.figures["threads"], tile.figures["counter SQ_WAVES"]) == (
        1,
        256,
        64,
    )
    assert "spills to 48 bytes" in next(hints_from(profile))


def test_older_column_names_mean_the_same():
    older = TRACE.replace("LDS_Block", "Group_Segment").replace("Scratch", "Private_Segment")
    assert profile_of(older.lower().replace("agent 1", "1")) == profile_of(TRACE)


def test_counters_alone_give_no_time_and_no_rate():
    (tile,) = profile_of(COUNTERS).kernels
    assert not {"microseconds", "dram_bytes_per_second"} & tile.figures.keys()


def in_a_german_spreadsheet(text):
    saved, swap = io.StringIO(), str.maketrans(".,", ",.")
    rows = csv.reader(line for line in text.splitlines() if line.startswith('"'))
    csv.writer(saved, delimiter=";").writerows(
        [cell.translate(swap) if cell[:1].isdigit() else cell for cell in row] for row in rows
    )
    return saved.getvalue().encode("utf-8-sig")


@pytest.mark.parametrize(
    "saved",
    [
        NSIGHT.replace("\n", "\r\n\r\n").encode("utf-16"),
        NSIGHT.replace('","', '"\t"').encode(),
        in_a_german_spreadsheet(NSIGHT),
    ],
    ids=["PowerShell", "tabs", "decimal commas"],
)
def test_however_it_was_saved_it_reads_the_same(saved):
    assert read_profile({"saved.csv": saved}) == profile_of(NSIGHT)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["a,b\n1,2\n"], "no column of kernel names"),
        ([TRACE[:-20]], "cut off"),
        ([TRACE.partition("\n")[0]], "no launch"),
        ([NSIGHT, TRACE], "of one only"),
        (["NVR\0"], "ncu --import"),
        (["ID,Kernel Name,x\n0,k,1\n"], "row of units"),
        (["ID,Kernel Name,x\n,,%\n0,k,1\n"], "no known figure"),
    ],
)
def test_a_file_that_will_not_do_is_told_why(texts, cause):
    with pytest.raises(InputError, match=cause):
        profile_of(*texts)


@pytest.mark.slow
@pytest.mark.parametrize("report", ["sobelFloat", "sobelDouble", "transposeCoalesced"])
def test_every_export_of_a_real_report_agrees(report):
    base, scaled, details = (
        read_profile({"real.csv": exported(report, *flags)}).kernels[0].figures
        for flags in (("--page", "raw", "--print-units", "base"), ("--page", "raw"), ())
    )
    assert scaled == pytest.approx(base, rel=0.01, abs=0.01)
    assert details == pytest.approx({key: base[key] for key in details}, rel=0.02, abs=0.01)
    assert {"l2_hit_percent", "sm_percent", "occupancy_percent", "l2_percent"} <= details.keys()
    share = 100 * base["dram_bytes_per_second"] / base["peak_dram_bytes_per_second"]
    assert share == pytest.approx(base["dram_percent"], abs=0.1)
    assert base["flops_per_second"] < base["peak_flops_per_second"]
    assert (base["double_flops_per_second"] > 0) == (report == "sobelDouble")
    assert (base["shared_percent"] > 10) == report.startswith("transpose")


@pytest.mark.slow
def test_the_real_profiler_knows_our_flags_and_sections():
    def ncu(*arguments):
        ran = subprocess.run([real_ncu(), *arguments], capture_output=True, text=True)
        return ran.stdout + ran.stderr

    assert "unrecognised" in ncu("--no-such-flag", "--list-sections")
    listed = ncu(*NSIGHT_FLAGS, "--list-sections")
    assert "ERROR" not in listed
    assert all(name in listed for name in NSIGHT_FLAGS[NSIGHT_FLAGS.index("--section") + 1 :: 2])


def details(*metrics, columns=("ID", "Metric Value"), first="0"):
    """The details page. Its compute capability has a point in every locale."""
    rows = [(columns[0], "Kernel Name", "CC", "Metric Name", "Metric Unit", columns[1])]
    rows += [(first, "k(int)", "9.0", *each) for each in metrics]
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


TIME = "gpu__time_duration.sum"


@pytest.mark.parametrize(
    ("unit", "cell", "microseconds"),
    [
        *(("ns", f"12{mark}480", 12.48) for mark in ",.’' \N{NARROW NO-BREAK SPACE}"),
        *(("ns", cell, 1248) for cell in ("1.248.000", "1,248,000", "12,48,000", "1.248E+06")),
        *(("usecond", cell, 1248.5) for cell in ("1.248,50", "1,248.50", "1 248,5", "1248.500")),
    ],
)
def test_digits_are_grouped_as_in_any_locale(unit, cell, microseconds):
    (kernel,) = profile_of(details((TIME, unit, cell), ("Block Size", "", "1.024"))).kernels
    assert kernel.figures == pytest.approx({"microseconds": microseconds, "threads": 1024})


@pytest.mark.parametrize(
    ("unit", "cell", "said"),
    [("us", "1.248", "could be 1.248 or 1248"), ("us", "1.2.3", "is no number"), ("", "5", "unit")],
)
def test_a_cell_that_cannot_be_read_is_named(unit, cell, said):
    profile = profile_of(details((TIME, unit, cell), ("Block Size", "", "64")))
    assert (profile.kernels[0].figures, said in profile.notes[0]) == ({"threads": 64}, True)
    assert Profile.from_dict(profile.to_dict()) == profile
    with pytest.raises(InputError, match=said):
        profile_of(details((TIME, unit, cell)))


def test_an_average_time_and_separate_dram_counters_give_the_rate():
    read, written = (
        ("dram__bytes_read.sum", "Mbyte", "2.5"),
        ("dram__bytes_write.sum", "Kbyte", "640"),
    )
    (kernel,) = profile_of(
        details(("gpu__time_duration.avg", "us", "12.48"), read, written)
    ).kernels
    assert kernel.figures["dram_bytes_per_second"] == pytest.approx(251.6e9, rel=1e-3)
    assert "only one of" in profile_of(details((TIME, "us", "1"), read)).notes[0]


def test_a_summary_counts_its_launches():
    summary = details(("Duration", "us", "2.50"), columns=("Invocations", "Average"), first="4")
    (kernel,) = profile_of(summary).kernels
    assert (kernel.launches, kernel.figures["microseconds"]) == (4, pytest.approx(10))


@pytest.mark.parametrize(
    "row", ['"Total","","","","","5"', '"","Total","","","","5"', '"","","","","","ns"', "Sum,5"]
)
def test_a_row_of_totals_or_units_is_no_kernel(row):
    plain = details((TIME, "us", "5"))
    assert profile_of(f"{plain}{row}\n") == profile_of(plain)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["details", "raw"])
def test_the_real_profilers_summary_agrees_with_its_launches(page):
    launches, summary = (
        read_profile({"real.csv": exported("sobelFloat", "--page", page, *flags)})
        for flags in ((), ("--print-summary", "per-kernel"))
    )
    assert summary.kernels[0].figures == pytest.approx(
        launches.kernels[0].figures, rel=0.02, abs=0.01
    )
    assert (summary.device, summary.notes, launches.notes) == (launches.device, (), ())
