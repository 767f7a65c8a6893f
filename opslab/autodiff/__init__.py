"""Backward rules, and the checker that holds them to finite differences."""

from opslab.autodiff.gradcheck import gradcheck
from opslab.autodiff.report import GradcheckReport
from opslab.autodiff.rules import differentiable, vjp

__all__ = ["GradcheckReport", "differentiable", "gradcheck", "vjp"]
