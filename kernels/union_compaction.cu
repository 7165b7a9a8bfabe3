// Step 2 of a round: compact the pairs of classes into unions.
//
// `parents` is a forest over classes. Linking by id would let a chain of unions build a path as
// long as itself, so roots are linked in a salted, scrambled order, which keeps paths logarithmic
// in expectation. A root is then not the least id of its class: `least[root]` is.

// A bijection, so that two roots never tie.
HELPER u32 link_order(u32 salt, u32 id) {
    id = (id ^ salt) * 0x9E3779B1u;
    id = (id ^ (id >> 15)) * 0x85EBCA6Bu;
    return id ^ (id >> 13);
}

HELPER u32 representative(u32* parents, const u32* least, u32 id) {
    return least[find_root(parents, id)];
}

// Joins two classes, and lists in `linked` the root that stopped being one.
HELPER void unite(Control* control, u32* parents, u32* linked, u32 a, u32 b) {
    for (;;) {
        a = find_root(parents, a);
        b = find_root(parents, b);
        if (a == b) return;
        bool a_goes_under = link_order(control->salt, a) > link_order(control->salt, b);
        u32 child = a_goes_under ? a : b;
        u32 parent = a_goes_under ? b : a;
        u32 seen = atomicCAS(&parents[child], child, parent);
        if (seen == child) {
            linked[atomicAdd(&control->round.merges, 1u)] = child;
            return;
        }
        a = seen;
        b = parent;
    }
}

// The pair of a dropped row is its own class and that of the row that now holds its entry.
KERNEL unite_dropped(Control* control, const u32* offsets, const u32* eclasses, const u32* table,
                     const u32* entries, const u32* dropped, u32* survivors, u32* parents,
                     u32* linked) {
    if (idle(control)) return;
    u32 freed_slots = 0;
    for (u32 index : Share(control->round.pairs)) {
        u32 row = dropped[index];
        u32 survivor = table[entries[row]];
        survivors[row] = survivor;
        freed_slots += offsets[row + 1] - offsets[row];
        unite(control, parents, linked, eclasses[row], eclasses[survivor]);
    }
    tally(&control->live_slots, 0u - freed_slots);
}

KERNEL unite_given(Control* control, const u32* staged, u32 count, u32* parents, u32* linked) {
    for (u32 index : Share(count)) {
        unite(control, parents, linked, staged[2ull * index], staged[2ull * index + 1]);
    }
}

// Picks the least id of each merged class as its representative. The other former representatives
// are marked `retired`, which tells step 3 to rewrite them.
KERNEL elect_representatives(const Control* control, const u32* linked, u32* parents, u32* least,
                             u8* retired) {
    if (idle(control)) return;
    for (u32 index : Share(control->round.merges)) {
        u32 former_root = linked[index];
        u32 root = find_root(parents, former_root);
        retired[keep_least(&least[root], least[former_root])] = 1;
    }
}
