from tests.workspace.conftest import lock_cache, new_folder, workspace

__all__ = ["lock_cache", "new_folder", "workspace"]
