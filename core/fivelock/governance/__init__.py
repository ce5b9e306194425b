"""Who may do what, and how much of a budget is theirs. Public facts only, and no I/O."""

from fivelock.governance.allocations import Allocated, Allocation
from fivelock.governance.config import Config, SignIn
from fivelock.governance.people import ROLES, Role, User

__all__ = ["ROLES", "Allocated", "Allocation", "Config", "Role", "SignIn", "User"]
