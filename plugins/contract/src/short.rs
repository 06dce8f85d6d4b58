//! Copying and comparing the short byte strings that cells mostly are.
//!
//! In WebAssembly a copy of unknown length is a call into the runtime, and a comparison goes byte
//! by byte. Two moves of a fixed size that overlap in the middle do either in a fraction of the time.

/// As `out.extend_from_slice(bytes)`.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    #[inline(always)]
    fn by_ends<const N: usize>(from: &[u8], to: *mut u8) {
        let last = from.len() - N;
        // SAFETY: `from` has at least N bytes, and `to` has room for as many as it has.
        unsafe {
            to.copy_from_nonoverlapping(from.as_ptr(), N);
            to.add(last).copy_from_nonoverlapping(from.as_ptr().add(last), N);
        }
    }
    out.reserve(bytes.len());
    let end = out.spare_capacity_mut().as_mut_ptr().cast();
    match bytes.len() {
        0 => {}
        1 => by_ends::<1>(bytes, end),
        2..4 => by_ends::<2>(bytes, end),
        4..8 => by_ends::<4>(bytes, end),
        8..16 => by_ends::<8>(bytes, end),
        16..=32 => by_ends::<16>(bytes, end),
        _ => return out.extend_from_slice(bytes),
    }
    // SAFETY: those bytes were reserved, and have been written.
    unsafe { out.set_len(out.len() + bytes.len()) }
}

/// As `a == b`.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn by_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    match a.len() {
        length if length != b.len() => false,
        2..4 => by_ends::<2>(a, b),
        4..8 => by_ends::<4>(a, b),
        8..=16 => by_ends::<8>(a, b),
        _ => a == b,
    }
}
