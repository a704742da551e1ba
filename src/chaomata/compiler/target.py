"""The processor that vector code is compiled for."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen
from numba.core import config as numba_config

config: Any = numba_config  # Its settings are made at import, where a type checker cannot see them.


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86")

    @property
    def lanes(self) -> int:
        """How many float32 values a vector register holds."""
        return 16 if self.has("avx512f") else 8 if self.has("avx") else 4

    @property
    def registers(self) -> int:
        return 16 if self.is_x86 and not self.has("avx512f") else 32

    def machine(self) -> llvm.TargetMachine:
        return llvm.Target.from_triple(self.triple).create_target_machine(self.cpu, self.features, jit=True)


@cache
def host() -> Target:
    """This processor, or the one that `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` describe."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return Target(llvm.get_process_triple(), config.CPU_NAME or llvm.get_host_cpu_name(), features)
