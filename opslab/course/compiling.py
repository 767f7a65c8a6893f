"""``%reload_ext opslab.course.compiling`` gives Cython's ``%%cython``, made to fail loudly.

After a compile error, Cython's own leaves the last working kernel in place. The cells below would
then check that one, and pass.
"""

import re
from typing import Any


def load_ipython_extension(shell: Any) -> None:
    from Cython.Build.IpythonMagic import CythonMagics
    from IPython.core.error import UsageError

    magics = CythonMagics(shell)

    def cython(line: str, cell: str) -> Any:
        """Compile a cell of Cython, and define its functions. It takes the options of Cython's."""
        names = re.findall(r"^(?:cp)?def\b[^(\n]*?(\w+) *\(", cell, re.MULTILINE)
        for name in names:
            shell.user_ns.pop(name, None)
        annotated = magics.cython(line, cell)
        if missing := [name for name in names if name not in shell.user_ns]:
            raise UsageError(f"the cell did not compile, so there is now no {', '.join(missing)}")
        return annotated

    shell.register_magic_function(cython, "cell")
