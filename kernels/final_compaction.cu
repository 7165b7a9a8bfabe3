// The final compaction: the public signatures, the surviving rows, the row map and the rewrites.
// It changes nothing that the rounds need, so a resident graph can be read at any time.
//
// One prefix sum over `positions` places everything. It holds three sections, end to end: a 1 for
// each surviving row, that row's arity, and a 1 for each retired class.

constexpr u32 TILE = 32;

HELPER u32 public_id(const Control* control, const u32* public_ids, u32 id) {
    return control->sparse ? public_ids[id] : id;
}

KERNEL sign_survivors(const Control* control, const u32* ops, const u32* offsets,
                      const u32* children, const u32* survivors, const u32* public_ids,
                      u32* out_signatures) {
    for (u32 row : Share(control->num_rows)) {
        if (survivors[row] != row) continue;
        u32 hash = ops[row] * 0x9E3779B1u + 0x7F4A7C15u;
        for (u32 slot = offsets[row], end = offsets[row + 1]; slot < end; ++slot) {
            u32 child = public_id(control, public_ids, children[slot]);
            hash = (((hash << 13) | (hash >> 19)) ^ child) * 0x85EBCA6Bu + 1;
        }
        hash = (hash ^ (hash >> 16)) * 0xC2B2AE35u;
        out_signatures[row] = hash ^ (hash >> 15);
    }
}

// Equal rows stay equal, so a dropped row has its survivor's signature.
KERNEL sign_dropped(const Control* control, u32* survivors, u32* out_signatures) {
    for (u32 row : Share(control->num_rows)) {
        u32 survivor = find_root(survivors, row);
        if (survivor != row) out_signatures[row] = out_signatures[survivor];
    }
}

KERNEL count_output(const Control* control, const u32* offsets, const u32* survivors,
                    const u8* retired, u32* positions) {
    const u64 rows = control->num_rows;
    for (u32 row : Share(control->num_rows)) {
        bool live = survivors[row] == row;
        positions[row] = live;
        positions[rows + row] = live ? offsets[row + 1] - offsets[row] : 0;
    }
    for (u32 id : Share(control->num_classes)) positions[2 * rows + id] = retired[id];
}

KERNEL sum_tiles(const u32* values, u64 count, u32* sums) {
    for (u32 tile : Share((u32)((count + TILE - 1) / TILE))) {
        u64 start = (u64)tile * TILE;
        u32 sum = 0;
        for (u64 i = start; i < start + TILE && i < count; ++i) sum += values[i];
        sums[tile] = sum;
    }
}

// Turns `values` into their exclusive prefix sums. `sums` has had the same done to it, unless there
// is only one tile.
KERNEL scan_tiles(u32* values, u64 count, const u32* sums) {
    for (u32 tile : Share((u32)((count + TILE - 1) / TILE))) {
        u64 start = (u64)tile * TILE;
        u32 sum = tile == 0 ? 0 : sums[tile];
        for (u64 i = start; i < start + TILE && i < count; ++i) {
            u32 value = values[i];
            values[i] = sum;
            sum += value;
        }
    }
}

HELPER u32 first_output_slot(const Control* control, const u32* positions, u32 row) {
    return positions[control->num_rows + row] - control->live_rows;
}

KERNEL gather_rows(const Control* control, const u32* ops, const u32* eclasses, const u32* least,
                   const u32* public_ids, const u32* positions, u32* survivors, u32* parents,
                   u32* out_ops, u32* out_offsets, u32* out_eclasses, u32* out_row_map) {
    for (u32 row : Share(control->num_rows)) {
        u32 survivor = find_root(survivors, row);
        u32 place = positions[survivor];
        out_row_map[row] = place;
        if (survivor != row) continue;
        out_ops[place] = ops[row];
        out_offsets[place] = first_output_slot(control, positions, row);
        u32 eclass = representative(parents, least, eclasses[row]);
        out_eclasses[place] = public_id(control, public_ids, eclass);
    }
    if (first_thread()) out_offsets[control->live_rows] = control->live_slots;
}

KERNEL gather_children(const Control* control, const u32* offsets, const u32* children,
                       const u32* owners, const u32* survivors, const u32* public_ids,
                       const u32* positions, u32* out_children) {
    for (u32 slot : Share(control->num_slots)) {
        u32 row = owners[slot];
        if (survivors[row] != row) continue;
        u32 place = first_output_slot(control, positions, row) + (slot - offsets[row]);
        out_children[place] = public_id(control, public_ids, children[slot]);
    }
}

KERNEL gather_rewrites(const Control* control, const u8* retired, const u32* least,
                       const u32* public_ids, const u32* positions, u32* parents,
                       u32* out_rewrites) {
    const u32 before = control->live_rows + control->live_slots;
    for (u32 id : Share(control->num_classes)) {
        if (!retired[id]) continue;
        u64 place = positions[2ull * control->num_rows + id] - before;
        u32 survivor = representative(parents, least, id);
        out_rewrites[2 * place] = public_id(control, public_ids, id);
        out_rewrites[2 * place + 1] = public_id(control, public_ids, survivor);
    }
}

KERNEL gather_roots(const Control* control, const u32* roots, const u32* least,
                    const u32* public_ids, u32* parents, u32* out_roots) {
    for (u32 index : Share(control->num_roots)) {
        u32 root = representative(parents, least, roots[index]);
        out_roots[index] = public_id(control, public_ids, root);
    }
}

// Doubles have no atomic minimum, so costs are compared as integers with the same order.
constexpr u64 SIGN = 1ull << 63;

HELPER u64 cost_key(u64 bits) { return bits & SIGN ? ~bits : bits | SIGN; }

KERNEL clear_costs(const Control* control, u64* out_costs) {
    for (u32 place : Share(control->live_rows)) out_costs[place] = ~0ull;
}

KERNEL gather_costs(const Control* control, const u64* costs, const u32* out_row_map,
                    u64* out_costs) {
    for (u32 row : Share(control->num_rows)) {
        u64* least = &out_costs[out_row_map[row]];
        u64 key = cost_key(costs[row]);
        // Atomics on one word run one at a time, so most rows of a huge bucket must skip it.
        if (key < load(least)) atomicMin(least, key);
    }
}

KERNEL decode_costs(const Control* control, u64* out_costs) {
    for (u32 place : Share(control->live_rows)) {
        u64 key = out_costs[place];
        out_costs[place] = key & SIGN ? key ^ SIGN : ~key;
    }
}
