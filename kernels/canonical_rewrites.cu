// Step 3 of a round: rewrite children to their representatives, sort those of commutative rows, and
// refresh the signatures of the rows that changed.

// A restart comes here too, with no merges but with every row to sort and hash.
HELPER bool nothing_to_rewrite(const Control* control) {
    return idle(control) || (control->round.merges == 0 && !control->rebuild_table);
}

// One thread a child slot, so that a wide row is spread over the device.
KERNEL rewrite_children(const Control* control, const u32* owners, const u32* survivors,
                        const u8* retired, const u32* least, u32* parents, u32* children,
                        u8* changed) {
    if (nothing_to_rewrite(control)) return;
    for (u32 slot : Share(control->num_slots)) {
        u32 child = children[slot];
        if (!retired[child]) continue;
        children[slot] = representative(parents, least, child);
        u32 row = owners[slot];
        if (survivors[row] == row) store(&changed[row], 1);
    }
}

// One pass of a merge sort of every wide commutative row that changed: sorted runs of 2^pass
// children are merged in twos, each child finding its place by a search of the other run. Even
// passes go from `children` to `wide_children` and odd ones back, and their number is even.
KERNEL sort_wide_rows(const Control* control, const u32* offsets, const u32* wide_rows,
                      const u32* wide_offsets, const u8* changed, u32* children,
                      u32* wide_children, u32 pass) {
    if (nothing_to_rewrite(control)) return;
    const u32 num_wide_rows = control->num_wide_rows;
    for (u32 slot : Share(wide_offsets[num_wide_rows])) {
        u32 wide = list_holding(wide_offsets, num_wide_rows, slot);
        u32 row = wide_rows[wide];
        if (!changed[row]) continue;
        u32* home = children + offsets[row];
        u32* away = wide_children + wide_offsets[wide];
        const u32* from = pass % 2 == 0 ? home : away;
        u32* to = pass % 2 == 0 ? away : home;

        u32 arity = offsets[row + 1] - offsets[row];
        u32 index = slot - wide_offsets[wide];
        u32 run = 1u << pass;
        u32 own = index & ~(run - 1);
        u32 other = own ^ run;
        u32 child = from[index];
        u32 place = index;
        if (other < arity) {
            // Of equal children, those of the left run go first.
            u64 key = (u64)child + (other < own);
            u32 length = arity - other < run ? arity - other : run;
            place = (index & ~run) + count_below(from + other, length, key);
        }
        to[place] = child;
    }
}

HELPER void insertion_sort(u32* values, u32 count) {
    for (u32 next = 1; next < count; ++next) {
        u32 value = values[next];
        u32 place = next;
        for (; place > 0 && values[place - 1] > value; --place) values[place] = values[place - 1];
        values[place] = value;
    }
}

KERNEL refresh_signatures(Control* control, const u32* ops, const u32* offsets,
                          const u8* commutative, const u8* changed, const u32* entries,
                          u32* children, u32* signatures, u32* table) {
    if (nothing_to_rewrite(control)) return;
    u32 refreshed = 0;
    for (u32 row : Share(control->num_rows)) {
        if (!changed[row]) continue;
        u32* own = children + offsets[row];
        u32 arity = offsets[row + 1] - offsets[row];
        if (commutative[row] && arity <= NARROW) insertion_sort(own, arity);
        signatures[row] = bucket_signature(control->salt, ops[row], own, arity);
        if (entries[row] != NONE) table[entries[row]] = TOMBSTONE;
        ++refreshed;
    }
    tally(&control->changed_rows, refreshed);
}
