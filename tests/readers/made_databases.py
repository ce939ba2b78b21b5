"""Small databases in the vendors' schemas, with made-up figures."""

import contextlib
import sqlite3

SECRET = "hunter2"

_WORK = 'start, "end", deviceId, streamId, correlationId, globalPid'
NSYS_SCHEMA = f"""
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
    CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value);
    CREATE TABLE TARGET_INFO_GPU (id, name);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL ({_WORK}, demangledName);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY ({_WORK}, copyKind, srcKind, dstKind);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, "end", globalTid, correlationId, nameId);
    CREATE TABLE NVTX_EVENTS (start, "end", globalTid, text, textId);
"""
ONE, TWO = 11 << 24, 12 << 24  # Two processes' global ids.

# Process 11 runs gemm twice on GPU 0, the second time 5 µs late. Process 12 uses the same correlation ids.
NSYS = f"""{NSYS_SCHEMA}
    INSERT INTO StringIds VALUES (1, 'gemm'), (2, 'relu'), (3, 'cudaLaunchKernel_v7000'), (4, 'step'),
        (5, 'train --token {SECRET}');
    INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('DeviceEnvironment', 'TOKEN={SECRET}');
    INSERT INTO TARGET_INFO_GPU VALUES (0, 'NVIDIA H200'), (1, 'NVIDIA H200');
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
        (2000, 3000, 0, 7, 1, {ONE}, 1), (8000, 10000, 0, 7, 2, {ONE}, 1), (2000, 2500, 1, 7, 1, {TWO}, 2);
    INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (10000, 10400, 0, 7, 3, {ONE}, 2, 2, 0);
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
        (1000, 1100, {ONE + 1}, 1, 3), (7000, 7100, {ONE + 1}, 2, 3), (1000, 1100, {TWO + 1}, 1, 3);
    INSERT INTO NVTX_EVENTS VALUES (0, 9000, {ONE + 1}, NULL, 4), (500, NULL, {ONE + 1}, 'a mark', NULL),
        (900, 1200, {ONE + 1}, 'aten::mm, seq = 1, op_id = 5, sizes = [[4, 8], [8, 2]]', NULL),
        (3000, 6500, {ONE + 1}, 'load, op_id = 6', NULL);
"""

ROCPD = f"""
    CREATE TABLE rocpd_info_process (pid, command, environment);
    INSERT INTO rocpd_info_process VALUES (11, 'train --token {SECRET}', 'TOKEN={SECRET}');
    CREATE TABLE kernels (start, "end", name, agent_log_index, stream_id, pid, stack_id);
    INSERT INTO kernels VALUES (2000, 3000, 'gemm', 2, 1, 11, 2), (8000, 10000, 'gemm', 2, 1, 11, 3);
    CREATE TABLE memory_copies (start, "end", name, dst_agent_type, dst_agent_log_index, src_agent_log_index);
    INSERT INTO memory_copies VALUES (10000, 10400, 'MEMORY_COPY_DEVICE_TO_HOST', 'CPU', 0, 2);
    CREATE TABLE regions (start, "end", category, name, pid, tid, stack_id, extdata);
    INSERT INTO regions VALUES
        (0, 9000, 'MARKER_CORE_RANGE_API', 'roctxThreadRangeA', 11, 1, 1, '{{"message": "step"}}'),
        (1000, 1100, 'HIP_RUNTIME_API_EXT', 'hipLaunchKernel', 11, 1, 2, '{{}}'),
        (7000, 7100, 'HIP_RUNTIME_API_EXT', 'hipLaunchKernel', 11, 1, 3, 'no JSON');
"""


def made(path, script):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {script}")
    return path
