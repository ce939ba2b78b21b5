"""The SQLite databases of Nsight Systems and rocprofv3."""
