"""From a file to the rows to cluster. Each format's libraries are imported only for that format."""

from .dataset import Dataset, Request

ARRAY_SUFFIXES = (".npy", ".npz", ".zarr")


def file_kind(request: Request) -> str:
    suffix = request.path.suffix.lower()
    if suffix in ARRAY_SUFFIXES:
        return "array"
    if suffix in (".parquet", ".pq") or request.path.is_dir():
        return "parquet"
    if suffix in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{suffix} files cannot be read. Save {request.name} as .xlsx or .csv.")
    return "workbook" if suffix in (".xlsx", ".xlsm") else "text"


def read(request: Request) -> Dataset:
    kind = file_kind(request)
    if request.scheduler is not None:
        from .distributed import read_on_workers

        return read_on_workers(request, kind)
    if kind == "array":
        from .arrays import read_array

        return read_array(request)
    from .choosing import choose_columns

    if kind == "parquet":
        from .parquet import read_parquet

        return choose_columns(read_parquet(request), request)
    if kind == "workbook":
        from .workbook import read_workbook

        return choose_columns(read_workbook(request), request)
    from .text import read_text

    return choose_columns(read_text(request), request)
