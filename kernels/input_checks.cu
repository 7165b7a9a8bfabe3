// Checking a caller's device arrays, and putting them in the form that the rounds load.
//
// A kernel here takes its counts as arguments, because none is captured. None trusts a value as an
// index before an earlier kernel has checked it.

// What one check found. cuda/_checks.py mirrors the fields, and starts them at NONE, NONE and 0.
struct Findings {
    u32 first_bad;
    u32 largest_inverted;  // `~largest`, so that `keep_least` serves for a maximum too.
    u32 count;
};

// A thread's indices ascend, so it stops at its first bad one, and reports once.
HELPER void report(Findings* findings, u32 first_bad, u32 largest) {
    if (first_bad != NONE) keep_least(&findings->first_bad, first_bad);
    if (largest != 0) keep_least(&findings->largest_inverted, ~largest);
}

// The integer at `address`, or NONE if it is not an id.
HELPER u32 read_id(const u8* address, u32 item_bytes, u32 is_signed) {
    u64 value = item_bytes == 1   ? *address
                : item_bytes == 2 ? *(const unsigned short*)address
                : item_bytes == 4 ? *(const u32*)address
                                  : *(const u64*)address;
    bool negative = is_signed && value >> (8 * item_bytes - 1);
    return negative || value >= NONE ? NONE : (u32)value;
}

// Copies `count` x `width` integers of any type and strides into `ids`. The strides are in bytes.
KERNEL narrow_ids(Findings* findings, const void* values, u32 count, u32 width, i64 row_stride,
                  i64 item_stride, u32 item_bytes, u32 is_signed, u32* ids) {
    u32 first_bad = NONE, largest = 0;
    for (u32 row : Share(count)) {
        for (u32 item = 0; item < width; ++item) {
            const u8* address = (const u8*)values + (row * row_stride + item * item_stride);
            u32 id = read_id(address, item_bytes, is_signed);
            ids[(u64)row * width + item] = id;
            if (id == NONE) first_bad = row;
            if (id > largest) largest = id;
        }
        if (first_bad != NONE) break;
    }
    report(findings, first_bad, largest);
}

KERNEL number_rows(u32 rows, u32* eclasses) {
    for (u32 row : Share(rows)) eclasses[row] = row;
}

// Finds the first row that overruns the children or ends before it starts, and the largest arity.
KERNEL check_offsets(Findings* findings, const u32* offsets, u32 rows, u32 slots) {
    u32 first_bad = NONE, largest = 0;
    for (u32 row : Share(rows)) {
        u32 start = offsets[row], end = offsets[row + 1];
        if (end > slots || end < start) {
            first_bad = row;
            break;
        }
        if (end - start > largest) largest = end - start;
    }
    report(findings, first_bad, largest);
}

// `has_row` starts as zeros, and is longer than the largest class id.
KERNEL mark_classes(const u32* eclasses, u32 rows, u8* has_row) {
    for (u32 row : Share(rows)) store(&has_row[eclasses[row]], 1);
}

KERNEL count_classes(Findings* findings, const u8* has_row, u32 bound) {
    u32 count = 0;
    for (u32 id : Share(bound)) count += has_row[id];
    tally(&findings->count, count);
}

// Finds the first of `ids` that names a class with no row.
KERNEL find_dangling(Findings* findings, const u32* ids, u32 count, const u8* has_row, u32 bound) {
    for (u32 index : Share(count)) {
        if (ids[index] < bound && has_row[ids[index]]) continue;
        report(findings, index, 0);
        return;
    }
}

// Lists, in any order, the commutative rows that are too long for one thread to sort. Their
// arities go into `wide_offsets`, for a prefix sum. `operators` is ascending.
KERNEL list_wide_rows(Findings* findings, const u32* ops, const u32* offsets, u32 rows,
                      const u32* operators, u32 count, u32* wide_rows, u32* wide_offsets) {
    u32 largest = 0;
    for (u32 row : Share(rows)) {
        u32 arity = offsets[row + 1] - offsets[row];
        if (arity <= NARROW) continue;
        u32 index = count_below(operators, count, ops[row]);
        if (index == count || operators[index] != ops[row]) continue;
        u32 place = atomicAdd(&findings->count, 1u);
        wide_rows[place] = row;
        wide_offsets[place] = arity;
        if (arity > largest) largest = arity;
    }
    report(findings, NONE, largest);
}
