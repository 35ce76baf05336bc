#include "fixture.hpp"

#include <cstdint>
#include <ios>

namespace simulator_test {
namespace {

/// The inputs are `a`, `b` and `c`, seen as 16, 32 or 64 bits under the prefixes `h`, `w` and `d`. `pc` is whether `c`
/// is nonzero. The result is whichever of `h`, `w`, `d` and `p` the code sets.
struct example {
    const char* code;
    std::uint64_t expected;
    std::uint64_t a = 0, b = 0, c = 0;
};

std::string kernel_around(const std::string& code) {
    return R"(.version 8.0
        .target sm_90
        .address_size 64
        .entry run(.param .b64 out, .param .b64 a, .param .b64 b, .param .b64 c) {
            .reg .b16 h, ha, hb, hc;
            .reg .b32 w, wa, wb, wc;
            .reg .b64 d, da, db, dc;
            .reg .pred p, pc;
            .shared .align 8 .b8 cell[8];
            ld.param.b64 da, [a]; ld.param.b64 db, [b]; ld.param.b64 dc, [c];
            cvt.u32.u64 wa, da; cvt.u32.u64 wb, db; cvt.u32.u64 wc, dc;
            cvt.u16.u64 ha, da; cvt.u16.u64 hb, db; cvt.u16.u64 hc, dc;
            setp.ne.b64 pc, dc, 0;
            mov.b16 h, 0; mov.b32 w, 0; mov.b64 d, 0; mov.pred p, 0;
            )" +
           code + R"(;
            cvt.u64.u16 da, h; or.b64 d, d, da;
            cvt.u64.u32 da, w; or.b64 d, d, da;
            @p or.b64 d, d, 1;
            ld.param.b64 da, [out];
            st.b64 [da], d;
        })";
}

void check(gpu& device, std::initializer_list<example> examples) {
    const CUdeviceptr out = allocate(8);
    for (const auto& [code, expected, a, b, c] : examples) {
        INFO(code << std::hex << " with " << a << ", " << b << ", " << c);
        device.load_ptx(kernel_around(code));
        device.launch("run", {}, out, a, b, c);
        CHECK(download<std::uint64_t>(out, 1)[0] == expected);
    }
}

constexpr std::uint64_t ones = ~std::uint64_t{0}, top = std::uint64_t{1} << 63;

// Floats, and then doubles, by their bits.
constexpr std::uint64_t one = 0x3f800000, two = 0x40000000, three = 0x40400000, tiny = 0x30800000;
constexpr std::uint64_t minus = 0x80000000, infinity = 0x7f800000, nan = 0x7fffffff, largest = 0x7f7fffff;
constexpr std::uint64_t double_one = 0x3ff0000000000000, double_three = 0x4008000000000000;

}  // namespace

TEST_CASE_METHOD(gpu, "integer arithmetic gives what PTX specifies", "[conformance]") {
    check(*this, {
                     {"add.s16 h, ha, hb", 0x8000, 0x7fff, 1},
                     {"add.u16x2 w, wa, wb", 0x0003'0000, 0x0001'ffff, 0x0002'0001},
                     {"max.s16x2.relu w, wa, wb", 0x0000'0001, 0xfffe'ffff, 0xffff'0001},
                     {"add.sat.s32 w, wa, wb", 0x7fffffff, 0x7fffffff, 5},
                     {"sub.sat.s32 w, wa, wb", 0x80000000, 0x80000001, 5},
                     {"mul.hi.s32 w, wa, wb", 0xffffffff, 0xfffffffe, 3},
                     {"mul.hi.u32 w, wa, wb", 2, 0xfffffffe, 3},
                     {"mul.hi.u64 d, da, db", ones - 1, ones, ones},
                     {"mul.hi.s64 d, da, db", top >> 1, top, top},
                     {"mul.wide.s32 d, wa, wb", ones - 5, 0xfffffffe, 3},
                     {"mul.wide.u16 w, ha, hb", 0xfffe0001, 0xffff, 0xffff},
                     {"mad.wide.u32 d, wa, wb, dc", 0x100000007, 0x80000000, 2, 7},
                     {"mul24.hi.u32 w, wa, wb", 0x40000000, 0xff800000, 0x800000},
                     {"div.s32 w, wa, wb", 0xfffffffd, 0xfffffff9, 2},
                     {"rem.s32 w, wa, wb", 0xffffffff, 0xfffffff9, 2},
                     {"div.s64 d, da, db", top, top, ones},
                     {"div.u32 w, wa, wb", 0xffffffff, 7, 0},
                     {"abs.s32 w, wa", 5, 0xfffffffb},
                     {"min.s32 w, wa, wb", 0xffffffff, 0xffffffff, 1},
                     {"min.u32 w, wa, wb", 1, 0xffffffff, 1},
                     {"sad.s32 w, wa, wb, wc", 15, 0xfffffffe, 3, 10},
                     {"vabsdiff4.u32.u32.u32 w, wa, wb, wc", 0xff00'0203, 0xff07'0104, 0x0007'0301},
                     {"dp4a.s32.u32 w, wa, wb, wc", 105, 0x0101'02ff, 0x0102'0304, 100},
                     {"add.cc.u32 wa, wa, wb; addc.u32 w, wc, 0", 8, 0xffffffff, 1, 7},
                     {"sub.cc.u32 wa, wa, wb; subc.u32 w, wc, 0", 6, 0, 1, 7},
                     {"sub.cc.u32 wa, wa, wb; addc.u32 w, 0, 0", 1, 5, 3},
                     {"mad.lo.cc.u32 wc, wa, wb, wc; madc.hi.u32 w, wa, wb, 0", 2, 0xffffffff, 2, 2},
                 });
}

TEST_CASE_METHOD(gpu, "shifts and bit fields give what PTX specifies", "[conformance]") {
    check(*this, {
                     {"shl.b32 w, wa, wb", 0, 1, 32},
                     {"shr.s32 w, wa, wb", 0xffffffff, 0x80000000, 200},
                     {"shr.u16 h, ha, wb", 0x0800, 0x8000, 4},
                     {"shf.l.wrap.b32 w, wa, wb, wc", 0xbcdef012, 0x12345678, 0x9abcdef0, 40},
                     {"shf.r.clamp.b32 w, wa, wb, wc", 0x9abcdef0, 0x12345678, 0x9abcdef0, 40},
                     {"lop3.b32 w, wa, wb, wc, 0xca", 0xca, 0xf0, 0xcc, 0xaa},
                     {"popc.b64 w, da", 64, ones},
                     {"clz.b32 w, wa", 32, 0},
                     {"bfind.s32 w, wa", 3, 0xfffffff0},
                     {"bfind.shiftamt.u32 w, wa", 27, 0x10},
                     {"brev.b32 w, wa", 0x1e6a2c48, 0x12345678},
                     {"bfe.s32 w, wa, wb, wc", 0xfffffff8, 0x80, 4, 4},
                     {"bfe.u32 w, wa, wb, wc", 0xf, 0xf0000000, 28, 8},
                     {"bfi.b32 w, wa, wb, wc, 8", 0xfffabfff, 0x1ab, 0xffffffff, 12},
                     {"bmsk.clamp.b32 w, wa, wb", 0xf0000000, 28, 8},
                     {"fns.b32 w, wa, wb, wc", 7, 0xaaaaaaaa, 3, 3},
                     {"prmt.b32 w, wa, wb, wc", 0xff440077, 0xb3221100, 0x77665544, 0xb407},
                     {"prmt.b32.f4e w, wa, wb, wc", 0x44332211, 0x33221100, 0x77665544, 1},
                     {"mov.b64 d, {wa, wb}", 0x200000001, 1, 2},
                     {"mov.b32 {_, h}, wa", 0x1234, 0x12345678},
                 });
}

TEST_CASE_METHOD(gpu, "floating arithmetic rounds as each instruction says", "[conformance]") {
    check(*this, {
                     {"add.rn.f32 w, wa, wb", one, one, tiny},
                     {"add.rp.f32 w, wa, wb", one + 1, one, tiny},
                     {"sub.rz.f32 w, wa, wb", one - 1, one, tiny},
                     {"sub.rm.f32 w, wa, wb", minus, one, one},
                     {"sub.f32 w, wa, wb", nan, infinity, infinity},
                     {"add.f32 w, wa, wb", 2, 1, 1},
                     {"add.ftz.f32 w, wa, wb", 0, 1, 1},
                     {"add.sat.f32 w, wa, wb", one, one, two},
                     {"mul.rz.f32 w, wa, wb", largest, largest, two},
                     {"fma.rn.f32 w, wa, wb, wc", 0x28800000, one + 1, one + 1, minus + one + 2},
                     {"div.rn.f32 w, wa, wb", 0x3eaaaaab, one, three},
                     {"div.rz.f32 w, wa, wb", 0x3eaaaaaa, one, three},
                     {"div.rp.f64 d, da, db", 0x3fd5555555555556, double_one, double_three},
                     {"sqrt.rp.f32 w, wa", 0x3fb504f4, two},
                     {"rcp.rm.f64 d, da", 0x3fd5555555555555, double_three},
                     {"ex2.approx.f32 w, wa", 0x41000000, three},
                     {"neg.f64 d, da", 0x7ff8000000000000, 0x7ff8000000000000},
                     {"min.f32 w, wa, wb", one, nan, one},
                     {"min.NaN.f32 w, wa, wb", nan, nan, one},
                     {"min.f32 w, wa, wb", minus, 0, minus},
                     {"copysign.f32 w, wa, wb", minus + two, minus + one, two},
                     {"testp.subnormal.f32 p, wa", 1, 1},
                     {"add.f16 h, ha, hb", 0x6800, 0x6800, 0x3c00},
                     {"add.f16 h, ha, hb", 0x6802, 0x6801, 0x3c00},
                     {"mul.f16x2 w, wa, wb", 0x7c00'0002, 0x7bff'0003, 0x4000'3800},
                     {"fma.rn.relu.f16 h, ha, hb, hc", 0, 0xbc00, 0x4000, 0x3c00},
                     {"fma.rn.bf16 h, ha, hb, hc", 0x3fc1, 0x3f81, 0x3fc0, 0x8080},  // a tie, but for the tiny addend
                 });
}

TEST_CASE_METHOD(gpu, "conversions and comparisons give what PTX specifies", "[conformance]") {
    check(*this, {
                     {"cvt.s32.s8 w, wa", 0xffffff80, 0x180},
                     {"cvt.sat.u8.s32 w, wa", 255, 300},
                     {"cvt.rni.s32.f32 w, wa", 2, 0x40200000},
                     {"cvt.rmi.s32.f32 w, wa", 0xfffffffd, 0xc0200000},
                     {"cvt.rzi.u32.f32 w, wa", 0, minus + two},
                     {"cvt.rzi.s32.f32 w, wa", 0x7fffffff, infinity},
                     {"cvt.rzi.s32.f32 w, wa", 0, nan},
                     {"cvt.rzi.s64.f32 d, wa", top, nan},
                     {"cvt.rzi.u64.f32 d, wa", top, 0x5f000000},
                     {"cvt.rpi.f32.f32 w, wa", one, tiny},
                     {"cvt.rn.f32.u64 w, da", 0x5f800000, ones},
                     {"cvt.rz.f32.u64 w, da", 0x5f7fffff, ones},
                     {"cvt.rp.f32.f64 w, da", one + 1, double_one + 1},
                     {"cvt.rn.f32.f64 w, da", 0xffc00000, 0xfff8000000000000},
                     {"cvt.rn.f16.f32 h, wa", 0x7c00, 0x477ff000},
                     {"cvt.rz.f16.f32 h, wa", 0x7bff, largest},
                     {"cvt.rn.f16.f64 h, da", 0x3c01, 0x3ff0020000000001},
                     {"cvt.f32.f16 w, ha", 0x33800000, 1},
                     {"cvt.rn.bf16x2.f32 w, wa, wb", 0x3f80'3f82, 0x3f808000, 0x3f818000},
                     {"setp.ne.f32 p, wa, wb", 0, nan, one},
                     {"setp.neu.f32 p, wa, wb", 1, nan, one},
                     {"setp.lt.s16 p, ha, hb", 1, 0x8000, 0},
                     {"setp.hi.u32 p, wa, wb", 1, minus, 0},
                     {"setp.eq.and.s32 p, wa, wb, !pc", 0, 1, 1, 1},
                     {"setp.gt.f16x2 pc|p, wa, wb", 1, 0x4000'3c00, 0x3c00'4000},
                     {"set.lt.f32.s32 w, wa, wb", one, 1, 2},
                     {"set.eq.u32.f16x2 w, wa, wb", 0xffff0000, 0x3c00'3c00, 0x3c00'4000},
                     {"slct.b32.f32 w, wa, wb, wc", 1, 1, 2, minus},
                 });
}

TEST_CASE_METHOD(gpu, "loads and atomics give what PTX specifies", "[conformance]") {
    check(*this,
          {
              {"st.shared.b64 [cell], da; ld.shared.s8 w, [cell+1]", 0xffffff80, 0x8000},
              {"st.shared.v2.b32 [cell], {wa, wb}; cvta.shared.u64 dc, cell; ld.b64 d, [dc]", 0x200000001, 1, 2},
              {"st.shared.b32 [cell], wa; red.shared.inc.u32 [cell], wb; ld.shared.b32 w, [cell]", 0, 5, 5},
              {"st.shared.b32 [cell], wa; red.shared.dec.u32 [cell], wb; ld.shared.b32 w, [cell]", 9, 0, 9},
              {"st.shared.b32 [cell], wa; atom.shared.min.s32 w, [cell], wb", 3, 3, minus},
              {"st.shared.b64 [cell], da; atom.shared.cas.b64 da, [cell], db, dc; ld.shared.b64 d, [cell]", 7, 3, 3, 7},
              {"st.shared.b32 [cell], wa; red.shared.add.f32 [cell], wb; ld.shared.b32 w, [cell]", three, one, two},
          });
}

}  // namespace simulator_test
