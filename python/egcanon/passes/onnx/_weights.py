"""Find and read the files that hold a model's external weights."""

import os

from onnx import TensorProto, external_data_helper


class WeightFolder:
    """Where a model's external data lies, given its folder or the model's own path.

    Symbolic links are followed, as a Hugging Face cache needs, but only to a file inside the folder
    or inside the one that really holds the model.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.model_file = os.path.realpath(path) if os.path.isfile(path) else None
        if self.model_file:
            folders = [os.path.dirname(path), os.path.dirname(self.model_file)]
        else:
            folders = [os.fspath(path)]
        self._folders = [os.path.realpath(folder) for folder in folders]

    def real_path(self, location: str) -> str:
        """The file that a location names: beside a link to the model, or else beside its target."""
        paths = [os.path.join(folder, location) for folder in self._folders]
        return os.path.realpath(next(filter(os.path.lexists, paths), paths[0]))

    def read(self, tensor: TensorProto) -> bytes:
        """An external tensor's bytes."""
        loaded = TensorProto()
        loaded.CopyFrom(tensor)
        folder = self._folders[0]
        for entry in loaded.external_data:
            if entry.key == "location":
                folder, entry.value = os.path.split(self._allowed_path(entry.value))
        external_data_helper.load_external_data_for_tensor(loaded, folder)
        data = loaded.raw_data
        # Older releases of onnx return as much as a truncated file holds.
        if len(data) < (external_data_helper.ExternalDataInfo(tensor).length or 0):
            raise ValueError(f"its file ends after {len(data)} of its bytes")
        return data

    def _allowed_path(self, location: str) -> str:
        if os.path.isabs(location):
            raise ValueError(f"its location, {location}, is not relative to the model")
        path = self.real_path(location)
        if not any(path.startswith(os.path.join(folder, "")) for folder in self._folders):
            hint = "" if self.model_file else "; if the model is a link, give its path as base_dir"
            raise ValueError(
                f"{location} is really {path}, which is outside the model's folder{hint}"
            )
        return path
