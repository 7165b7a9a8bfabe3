// Step 1 of a round: put the changed rows into signature buckets, and drop each row that equals an
// earlier one.
//
// `table` is an open-addressing table with one entry for each distinct live row, and lasts from
// round to round. A row that changes leaves a tombstone and is put in again.

constexpr u32 EMPTY = NONE;
constexpr u32 TOMBSTONE = NONE - 1;

// The signature that picks a bucket. An input can be built to make the public one collide, so this
// one is salted, and only equal rows share a bucket in any number.
HELPER u32 bucket_signature(u32 salt, u32 op, const u32* children, u32 arity) {
    const u64 odd = 0x9E3779B97F4A7C15ull;
    u64 hash = (((u64)salt << 32) | op) * odd;
    for (u32 i = 0; i < arity; ++i) hash = ((hash ^ (hash >> 29)) + children[i] + 1) * odd;
    return (u32)(((hash ^ (hash >> 32)) * odd) >> 32);
}

HELPER bool equal_rows(const u32* ops, const u32* offsets, const u32* children, u32 a, u32 b) {
    u32 arity = offsets[a + 1] - offsets[a];
    if (ops[a] != ops[b] || arity != offsets[b + 1] - offsets[b]) return false;
    const u32* left = children + offsets[a];
    const u32* right = children + offsets[b];
    // With no early exit the loads overlap, and rows that get this far are nearly always equal.
    u32 difference = 0;
    for (u32 i = 0; i < arity; ++i) difference |= left[i] ^ right[i];
    return difference == 0;
}

// Starts the table afresh, in the first round and when tombstones have filled it.
KERNEL clear_buckets(const Control* control, const u32* survivors, u32* table, u8* changed) {
    if (idle(control) || !control->rebuild_table) return;
    for (u32 entry : Share(control->table_mask + 1)) table[entry] = EMPTY;
    for (u32 row : Share(control->num_rows)) changed[row] = survivors[row] == row;
}

// A row is compared with one member of its bucket, so work is linear in the bucket's size. An entry
// only ever passes to an equal, earlier row, so a comparison with a stale holder is still valid.
KERNEL bucket_rows(Control* control, const u32* ops, const u32* offsets, const u32* children,
                   const u32* signatures, u8* changed, u32* table, u32* entries, u32* dropped) {
    if (idle(control)) return;
    const u32 mask = control->table_mask;
    for (u32 row : Share(control->num_rows)) {
        if (!changed[row]) continue;
        changed[row] = 0;
        const u32 signature = signatures[row];
        u32 entry = signature & mask;
        for (;; entry = (entry + 1) & mask) {
            u32 holder = load(&table[entry]);
            if (holder == EMPTY) holder = atomicCAS(&table[entry], EMPTY, row);
            if (holder == EMPTY) break;
            if (holder == TOMBSTONE || signatures[holder] != signature) continue;
            if (!equal_rows(ops, offsets, children, row, holder)) continue;
            u32 loser = keep_least(&table[entry], row);
            dropped[atomicAdd(&control->round.pairs, 1u)] = loser;
            break;
        }
        entries[row] = entry;
    }
}
