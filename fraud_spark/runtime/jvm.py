"""This machine's cores and memory, and the options that suit Java to them."""

import os
import sys
from pathlib import Path

_FEW_CORES = 4
_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_COLLECTOR = (
    "-XX:+UseParallelGC",
    # Without room from the start, Java stops the job for a full collection each time that it grows.
    "-XX:InitialRAMPercentage=20",
    "-XX:MetaspaceSize=512m",
    # An object lasts for a row or for the job. A small nursery reuses its pages.
    "-XX:NewRatio=8",
    "-XX:MaxTenuringThreshold=1",
)
# Spark sizes an Arrow buffer before it writes to it, and tests for null before it reads.
_ARROW = ("-Darrow.enable_unsafe_memory_access=true", "-Darrow.enable_null_check_for_get=false")

# On few cores, Java's optimising compiler competes with the job. A short job is faster without it.
_NO_OPTIMISER = ("-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m")
_GENERATED = "*GeneratedIteratorForCodegenStage*::*"
_LATE_OPTIMISER = (
    # A long job is faster if it keeps to the code that runs for every row,
    "-XX:Tier4InvocationThreshold=300000",
    "-XX:Tier4MinInvocationThreshold=30000",
    "-XX:Tier4CompileThreshold=500000",
    "-XX:Tier4BackEdgeThreshold=500000",
    # and gives up at once on the long methods that Spark generates for each query. They take it
    # seconds, in which the tasks run slow, profiling code.
    "-XX:CompileCommand=quiet",
    f"-XX:CompileCommand=option,{_GENERATED},double,CompileThresholdScaling,0.01",
    f"-XX:CompileCommand=option,{_GENERATED},intx,MaxNodeLimit,1000",
)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def memory_bytes() -> int:
    limits = [Path(file).read_text().strip() for file in _MEMORY_LIMITS if Path(file).exists()]
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([machine, *(int(limit) for limit in limits if limit.isdigit())])


def java_options(small: bool) -> list[str]:
    options = [*_COLLECTOR, *_ARROW]
    # Asking for huge pages where there are none makes Java print a warning.
    if _HUGE_PAGES.exists() and "[never]" not in _HUGE_PAGES.read_text():
        options.append("-XX:+UseTransparentHugePages")
    if cores() <= _FEW_CORES:
        options += _NO_OPTIMISER if small else _LATE_OPTIMISER
    return options
