// The bookkeeping around rounds: loading, going back to the start, and ending each round.

KERNEL begin_batch(Control* control, u32 rounds) {
    if (!first_thread()) return;
    control->rounds_left = control->converged ? 0 : rounds;
    control->rounds_logged = 0;
    control->clock = microseconds();
}

KERNEL end_round(Control* control) {
    if (!first_thread() || idle(control)) return;
    Round round = control->round;
    u32 now = microseconds();
    round.microseconds = now - control->clock;
    control->clock = now;
    control->log[control->rounds_logged++] = round;
    control->live_rows -= round.pairs;
    control->total_merges += round.merges;
    control->converged = round.merges == 0;
    control->rounds_left = round.merges == 0 ? 0 : control->rounds_left - 1;

    // Amortized: the table has at least two entries a row and is rebuilt at 3/4 load, so rebuilds
    // are at least n/2 insertions apart. A probe always ends at an empty entry.
    u32 used = control->table_used + control->changed_rows;
    bool rebuild = used > (control->table_mask + 1) / 4 * 3;
    control->rebuild_table = rebuild;
    control->table_used = rebuild ? control->live_rows : used;
    control->round = {0, 0, rebuild ? control->live_rows : control->changed_rows, 0};
    control->changed_rows = 0;
}

// The first kernel of a load: every class on its own, and the row of every child slot.
KERNEL begin_load(const Control* control, const u32* offsets, u32* owners, u8* commutative,
                  u32* parents, u32* least) {
    for (u32 slot : Share(control->num_slots)) {
        owners[slot] = list_holding(offsets, control->num_rows, slot);
    }
    for (u32 row : Share(control->num_rows)) commutative[row] = 0;
    for (u32 id : Share(control->num_classes)) parents[id] = least[id] = id;
}

// `staged` holds `count` commutative operators, ascending.
KERNEL mark_commutative(const Control* control, const u32* ops, const u32* staged, u32 count,
                        u8* commutative) {
    for (u32 row : Share(control->num_rows)) {
        u32 index = count_below(staged, count, ops[row]);
        if (index < count && staged[index] == ops[row]) commutative[row] = 1;
    }
}

// The last kernel of a load: keeps the effect of the given unions, however many they were.
KERNEL end_load(Control* control, const u32* least, u32* parents, u32* start_classes) {
    for (u32 id : Share(control->num_classes)) {
        start_classes[id] = representative(parents, least, id);
    }
    if (first_thread()) control->start_merges = control->round.merges;
}

// Goes back to the start. Step 3 must follow, to sort the rows and compute their signatures.
// `start_children` may be `children` itself.
KERNEL restart(Control* control, const u32* start_children, const u32* start_classes, u32* children,
               u32* survivors, u32* entries, u8* changed, u32* parents, u32* least, u8* retired) {
    for (u32 slot : Share(control->num_slots)) children[slot] = start_classes[start_children[slot]];
    for (u32 row : Share(control->num_rows)) {
        survivors[row] = row;
        entries[row] = NONE;
        changed[row] = 1;
    }
    for (u32 id : Share(control->num_classes)) {
        parents[id] = start_classes[id];
        least[id] = id;
        retired[id] = start_classes[id] != id;
    }
    if (!first_thread()) return;
    control->converged = 0;
    control->rounds_left = 1;
    control->rounds_logged = 0;
    control->live_rows = control->num_rows;
    control->live_slots = control->num_slots;
    control->total_merges = control->start_merges;
    control->table_used = control->num_rows;
    control->rebuild_table = 1;
    control->round = {0, 0, control->num_rows, 0};
}

KERNEL end_restart(Control* control) {
    if (!first_thread()) return;
    control->rounds_left = 0;
    control->changed_rows = 0;
}
