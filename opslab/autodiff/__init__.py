"""Derivatives of any order, and the checker that holds them to finite differences."""

from opslab.autodiff.gradcheck import gradcheck
from opslab.autodiff.report import GradcheckReport
from opslab.autodiff.rules import differentiable
from opslab.autodiff.transforms import grad, jvp, vjp

__all__ = ["GradcheckReport", "differentiable", "grad", "gradcheck", "jvp", "vjp"]
