"""Profilers' files with made-up figures, and the real Nsight Compute with its sample reports."""

import subprocess

import pytest

from verification.cuda.profiles.profilers import find_profiler

NSIGHT = """\
==PROF== Connected to process 7 (/tmp/run)
the program's own words
"ID","Process ID","Kernel Name","device__attribute_display_name","gpu__time_duration.sum",\
"lts__t_sector_hit_rate.pct","sm__throughput.avg.pct_of_peak_sustained_elapsed",\
"sm__warps_active.avg.pct_of_peak_sustained_active","dram__bytes.sum.per_second",\
"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed","launch__block_size",\
"launch__shared_mem_per_block_dynamic","smsp__sass_inst_executed_op_local_ld.sum",\
"smsp__inst_executed.sum","sm__inst_executed.avg.per_cycle_elapsed"
"","","","","us","%","%","%","Gbyte/s","%","","Kbyte/block","inst","inst","inst/cycle"
"0","7","link(int *, int)","Test GPU","1,500.00","20.00","10.5","30","300","10","64","65.54",\
"1,200","3,000,000","1"
"1","7","link(int *, int)","Test GPU","500.00","60.00","n/a","30","300","10","64","65.54",\
"0","1,000,000","1"
"2","7","void fill<int>(int *)","Test GPU","20.00","90.25","5","80","30","1","256","0","0","9","1"
==PROF== Disconnected from process 7
"""
TRACE = """\
"Kind","Agent_Id","Dispatch_Id","Kernel_Name","Start_Timestamp","End_Timestamp","LDS_Block_Size",\
"Scratch_Size","VGPR_Count","Accum_VGPR_Count","Workgroup_Size_X","Workgroup_Size_Y",\
"Workgroup_Size_Z"
"KERNEL_DISPATCH","Agent 1",1,"tile(float*, int)",9007199254740993000,9007199254741003000,512,48,\
100,28,16,16,1
"""
COUNTERS = "Correlation_Id,Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n" + "".join(
    f'1,1,"tile(float*, int)",{counter}\n'
    for counter in (
        *("TCC_HIT_sum,300", "TCC_MISS_sum,100", "FETCH_SIZE,900", "WRITE_SIZE,100"),
        *("OccupancyPercent,61.5", "TOTAL_32_OPS,2.000000e+07", "SQ_WAVES,64"),
    )
)


def real_ncu():
    return find_profiler(amd=False) or pytest.skip("Nsight Compute is not installed")


def exported(report, *flags):
    (path,) = real_ncu().parent.glob(f"extras/samples/*/{report}.ncu-rep")
    command = [real_ncu(), "--import", path, "--csv", *flags]
    return subprocess.run(command, capture_output=True, check=True).stdout
