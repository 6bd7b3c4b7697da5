"""Rich's consoles for the two output streams. They never read a user's text as markup."""

from rich.console import Console

stdout = Console(highlight=False, markup=False, emoji=False)
stderr = Console(highlight=False, markup=False, emoji=False, stderr=True)
