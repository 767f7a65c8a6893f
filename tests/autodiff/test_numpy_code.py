"""Ordinary NumPy code is differentiated rightly, or refused. Finite differences are the oracle."""

import numpy as np
import pytest

from opslab import jvp, vjp

# x and the constant c have shape (2, 3, 4). S is two square matrices, and P two positive ones.
TRACED = """
np.take(x,[[5,0],[5,-1]]); x.take([2,2,0],axis=-1); np.take_along_axis(x,np.argsort(c,1),axis=1)
x.transpose(2,0,1); x.transpose((2,0,1)); x.transpose(); np.transpose(x,(-1,0,1))
np.permute_dims(x,(2,0,1)); x.swapaxes(-1,0); np.moveaxis(x,[0,1],[-1,0]); np.rollaxis(x,2,1)
np.rollaxis(x,0,3); np.rollaxis(x,2); x.reshape(6,-1); x.reshape((6,-1),order="F")
np.reshape(x,(6,-1),order="F"); x.ravel("F"); x.flatten(); x.flatten("F"); np.ravel(x,order="F")
x[:1].squeeze(); np.squeeze(x[:1],0); np.expand_dims(x,(0,-1)); np.atleast_3d(x[0])
np.atleast_2d(x[0,0]); np.atleast_1d(x[0,0,0]); np.tile(x,2); np.tile(x,(2,1)); np.tile(x,(2,1,1,2))
np.tile(x[0,0],(2,2)); np.repeat(x,2); np.repeat(x,2,-1); np.repeat(x,2,axis=1)
np.repeat(x,[1,0,2],1); x.repeat(2,-2); np.repeat(x[:1],3,0); np.roll(x,1); np.roll(x,(1,2),(1,2))
np.roll(x,[1,2],[1,2]); np.roll(x,1,axis=-1); np.rot90(x); np.rot90(x,1,(1,2))
np.rot90(x,k=3,axes=(1,2)); np.flip(x); np.flip(x,-1); np.fliplr(x); np.flipud(x); np.diag(x[0])
np.diag(x[0,0]); np.diag(x[0],1); np.diag(x[0,0],k=-1); np.diagonal(x); np.diagonal(x[0])
np.diagonal(x,1,1,2); x.diagonal(0,-1,-2); np.diagonal(S,0,-1,-2); np.trace(x); np.trace(x[0])
np.trace(x[0],1); np.trace(x,0,1,2); np.trace(x,axis1=1,axis2=2); np.tril(x,1); np.triu(x,k=-1)
np.triu(x[0,0]); np.pad(x,1); np.pad(x,((0,0),(1,2),(0,1))); np.pad(x,(1,2)); np.pad(x,1,"reflect")
np.pad(x,1,mode="edge"); np.pad(x,1,"wrap"); np.pad(x,1,"symmetric"); np.pad(x,1,constant_values=2.)
np.lib.stride_tricks.sliding_window_view(x,2,-1)
np.lib.stride_tricks.sliding_window_view(x,(2,2),axis=(1,2)); np.sort(x); np.sort(x,0)
np.sort(x,axis=None); np.sort(x[0,0]); x.sum(); x.sum(-1); x.sum((0,-1)); x.sum(1,keepdims=True)
x.mean(); x.mean((0,-1),keepdims=True); x.mean(-2); x.var(); x.var(-1,ddof=1)
x.var((0,1),keepdims=True); x.std(1); x.std((0,-1),ddof=1); x.max(); x.max(-1); x.min((0,-1))
x.max(1,keepdims=True); np.amin(x,-2); x.prod(1); np.cumsum(x); np.cumsum(x,0); x.cumsum(-1)
np.cumsum(x,axis=1); np.cumsum(x[0],0); np.diff(x); np.diff(x,2,1); np.diff(x,axis=0)
np.diff(x,n=0); np.gradient(x[0,0]); np.gradient(x,axis=2); np.concatenate([x,x*2],-1)
np.concatenate([x,x*2]); np.concatenate((x,c),axis=1); np.concat([x,x]); np.stack([x,c],-1)
np.vstack([x[0],x[1]]); np.hstack([x[0,0],x[1,0]]); np.hstack([x,x])
np.column_stack([x[0,0],x[1,0]]); np.append(x,x); np.append(x,c,1); np.split(x,2,-1)[1]
np.split(x,[1,2],1)[1]; np.array_split(x,2,1)[0]; np.hsplit(x,3)[1]; np.hsplit(x[0,0],2)[1]
np.vsplit(x,2)[1]; np.dsplit(x,2)[0]; np.unstack(x)[1]; np.delete(x,1,1); x@x.mT; x@c[0,0]
c[0,0,:3]@x; x[0]@c.mT; c.mT@x[0]; x[0,0]@x[1,1]; x[:1]@c.mT; np.dot(x,c[0].T); np.dot(x,x.mT)
np.dot(x,2.); np.dot(x[0,0,0],x); x[0].dot(x[1].T); np.inner(x,x); np.inner(x[0,0],x)
np.outer(x[0,0],x[0,1]); np.outer(x[0],x[1]); np.cross(x[...,:3],x[...,1:]); np.cross(x,c,axis=1)
np.tensordot(x,x.T,1); np.tensordot(x,x,([0,-1],[0,-1])); np.tensordot(x,x,0)
np.tensordot(x,x,(1,1)); np.tensordot(x,x,3); np.einsum("abc,adc->abd",x,x)
np.einsum("...c,...c",x,x); np.einsum("abc->b",x); np.einsum("abc,c",x,x[0,0])
np.einsum("abc,abc->abc",x[:1],x); np.einsum("abc,abc->",x,x,optimize=True)
np.einsum(x,[0,1,2],x,[0,3,2],[1,3]); np.einsum("...c,...c->...",x[0],x)
np.einsum("ij,jk",x[0],x[1].T); np.where(c>0,x,0); np.where(c>0,x[0,0],x); np.clip(x,-.5,.5)
np.clip(x,0,None); np.clip(x,None,0); x.clip(min=0); np.clip(x,a_min=0,a_max=1)
np.clip(x[0],c-.5,c+.5); np.clip(c,x,None); np.maximum(x,x[0,0]+.1); np.minimum(0,x); np.fmax(x,c)
np.nan_to_num(x); np.broadcast_to(x[0,0],(2,3,4)); np.broadcast_to(x[:1],(3,3,4))
np.full_like(x,2.)*x; np.ones_like(x)*x; np.linspace(x[0,0,0],x[0,0,1],5)
np.linspace(x[0,0],x[0,1],4); x[0]; x[...,None,1]; x[[0,0,1]]; x[:,[0,0],[1,1]]; x[c>0]; x[::-1,1:]
x[np.array([[0],[1]]),:,np.array([1,1])]; x**2; 2**x; abs(x)**x; x/c; c/x; x%.7; 5%(abs(x)+1); -x
abs(x); np.fabs(x); np.sqrt(abs(x)); np.square(x); np.reciprocal(x); np.exp2(x); np.log1p(abs(x))
np.log10(abs(x)); np.log2(abs(x)); np.expm1(x); np.tanh(x); np.sinh(x); np.arcsinh(x)
np.arccosh(abs(x)+1.1); np.arctanh(x/9); np.arcsin(x/9); np.arccos(x/9); np.arctan(x)
np.arctan2(x,c); np.arctan2(c,x[0]); np.hypot(x,x[0]); np.sinc(x); np.logaddexp(x,x[0])
np.logaddexp2(x,0); np.deg2rad(x); np.sign(x)*x; np.real(x); np.imag(x)+x; np.angle(x+1j)
np.conj(x); x.astype(complex); np.sqrt(x+0j); np.arccosh(x-3+.1j); np.arcsin(x+.3j); np.log(x+.1j)
(x+1j)**(x+1); np.sign(x+1j); la.norm(x); la.norm(x,axis=-1); la.norm(x,axis=1,keepdims=True)
la.norm(x,1,-1); la.norm(x,3,-1); la.norm(x,np.inf,-1); la.norm(x,axis=(1,2))
la.norm(x,axis=(-1,0)); la.norm(x[0],"fro"); ff.fft(x); ff.fft(x,6); ff.fft(x,2,1); ff.fft(x,axis=0)
ff.fft(x,norm="ortho"); ff.ifft(x); ff.fft2(x); ff.fftn(x); ff.ifft2(x,(4,4)); ff.rfft(x)
ff.rfft(x,6); ff.rfft(x,norm="ortho"); ff.irfft(x); ff.rfft2(x)
"""
RIGHT_OR_REFUSED = """
np.matrix_transpose(x); x.T.ravel("K"); x.T.reshape(-1,order="A"); np.pad(x,1,"mean")
np.pad(x,1,"reflect",reflect_type="odd"); np.partition(x[0,0],1); np.partition(x,1); np.median(x)
np.median(x,1); np.sum(x,initial=3); np.std(x,correction=1); np.var(x,1,mean=np.zeros((2,1,4)))
np.max(x,1,initial=0); np.ptp(x); np.prod(x,initial=2); np.average(x); np.nansum(x); np.nanmean(x)
np.diff(x,prepend=0); np.gradient(x[0,0],2.); np.gradient(x[0,0],edge_order=2)
np.concatenate([x,x],None); np.dstack([x[0],x[1]]); np.block([x,x]); np.insert(x,1,0,1)
np.vdot(x,x); np.vecdot(x,x); np.kron(x[0],x[1]); np.kron(x,x); np.kron(x[0,0],x[1])
np.cross(x[0,0,:3],x[...,1:]); np.einsum("aii->a",S); np.einsum("aii->ai",S)
np.select([c>0],[x],0.); np.copysign(x,c); np.heaviside(x,.5)*x; np.full((2,3),x[0,0,0])
np.linspace(x[0,0,0],x[0,0,1],5,endpoint=False); np.meshgrid(x[0,0],x[0,1])[0]
np.interp(x,[0,1],[0,2]); np.polyval([1.,2,3],x); np.compress([True,False],x,0); x//1*x; np.cbrt(x)
np.float_power(abs(x),2); np.angle(x+1j,deg=True); np.add.reduce(x); np.add.outer(x[0,0],x[0,1])
np.maximum.accumulate(x); np.multiply.reduce(x); np.add(x,x,dtype=complex); la.norm(x[0],"nuc")
la.norm(x[0],2); la.norm(x[0],1); la.vector_norm(x); la.det(S); la.slogdet(S)[1]; la.inv(S)
la.pinv(x[0]); la.solve(S,x); la.solve(S[0],x[0,:,0]); la.solve(S[0],x); la.solve(S,x[0,:,0])
la.cholesky(P); la.cholesky(P,upper=True); la.eigh(P)[0]; la.eigh(S)[0]; la.eigh(S,"U")[0]
abs(la.eigh(P)[1]); la.eigvalsh(P); la.svd(x,compute_uv=False); la.svd(x,full_matrices=False)[1]
la.svd(x[0])[1]; la.matrix_power(S,2); abs(la.qr(S)[1]); np.sum(la.eig(S[0])[0]**2)
ff.fft(x,norm="forward"); ff.rfft(x,axis=1); ff.rfft(x,norm="forward"); ff.fftshift(x)
ff.ifftshift(x,1)
"""


def calls(text):
    return [call for line in text.strip().splitlines() for call in line.split("; ")]


def function_of(call):
    code = compile(call, call, "eval")
    c = np.random.default_rng(0).normal(size=(2, 3, 4))

    def f(x):
        names = {"np": np, "la": np.linalg, "ff": np.fft, "x": x, "c": c}
        if {"S", "P"} & set(code.co_names):
            square = x[..., :3] + 3 * np.eye(3)
            names |= {"S": square, "P": square @ np.conj(square).mT}
        return eval(code, names)

    return f


def like(y, rng):
    return rng.normal(size=(*np.shape(y), 2)) @ [1, 1j if np.iscomplexobj(y) else 0]


def checks(f):
    """Each mode's check, on real data and, if NumPy takes it, on complex."""
    rng = np.random.default_rng(1)
    for x in like(np.ones((2, 3, 4)), rng), like(np.ones((2, 3, 4), complex), rng):
        try:
            y = f(x)
        except TypeError:
            assert np.iscomplexobj(x)
            continue
        t, g = like(x, rng), like(y, rng)

        def pulled(x, g=g):
            return vjp(f, x)[1](g)[0]

        yield reverse, (f, x, t, g)
        yield forward, (f, x, t)
        yield reverse, (pulled, x, t, like(x, rng))


def slope(f, x, t):
    return (f(x + 1e-6 * t) - f(x - 1e-6 * t)) / 2e-6


def reverse(f, x, t, g):
    y, pullback = vjp(f, x)
    np.testing.assert_allclose(y, f(x), atol=1e-12, strict=True)
    due = np.vdot(g, slope(f, x, t)).real
    assert np.vdot(pullback(g)[0], t).real == pytest.approx(due, 1e-4, 1e-6)


def forward(f, x, t):
    np.testing.assert_allclose(jvp(f, (x,), (t,))[1], slope(f, x, t), 1e-4, 1e-6)


pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")


@pytest.mark.parametrize("call", calls(TRACED))
def test_both_modes_and_second_order(call):
    f = function_of(call)
    for check, args in checks(f):
        check(*args)
    single = np.random.default_rng(2).standard_normal((2, 3, 4), np.float32)
    assert vjp(f, single)[0].dtype == f(single).dtype


@pytest.mark.parametrize("call", calls(RIGHT_OR_REFUSED))
def test_no_silent_wrong_answer(call):
    refusals = []
    for check, args in checks(function_of(call)):
        try:
            check(*args)
        except TypeError as error:
            refusals.append(str(error))
    assert all("@opslab.differentiable" in refusal for refusal in refusals)


def test_a_norm_has_the_gradient_0_at_0():
    assert vjp(np.linalg.norm, np.zeros(2))[1](1.0)[0].tolist() == [0, 0]
