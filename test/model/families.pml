/* The order in which a family moves, for spin. CMakeLists.txt lists what is checked.
 *
 * The model follows a root, a member of a main resource that the root controls, and a leaf that
 * the member controls, from shard A to shard B. It takes for granted what safety.pml shows: an
 * object that A has acknowledged, or that is on A while A is fenced, is not being reconciled.
 *
 * Each guarded command is one step, and any enabled step can come next.
 */

#ifndef LATE_COMMITS
#define LATE_COMMITS 0 /* The write that gives a new child its label can commit after its sender gave up. */
#endif

/* -DWITHOUT=NAME takes out one part of the design, or one assumption. */
mtype = {
  NO_RULE,
  MEMBER_DRAIN, WHOLE_FAMILY, OWNER_READ, CONSISTENT_SEARCH, SEARCH_IN_FAILOVER, NEXT_LABEL,
  CONDITION, DEEPEST_FIRST, LEAD_TIME, LEAD_TIME_AFTER_RESTART,
  CREATES_END, NO_LATE_COMMIT
};
#ifndef WITHOUT
#define WITHOUT NO_RULE
#endif
#define Without(rule) (WITHOUT == rule)

/* -DWITNESS=NAME makes one way for all three to arrive fail an assertion, to show that it exists. */
mtype = { NO_EVENT, DRAINED, FAILED_OVER, RESUMED };
#ifndef WITNESS
#define WITNESS NO_EVENT
#endif
#define Witness(event, condition) assert(!(WITNESS == event && condition))

/* ---- The objects ---- */

#define ROOT 0
#define MEMBER 1
#define LEAF 2

mtype = { ABSENT, NONE, A, B };
mtype label[3] = ABSENT;
bit drain[3];
bit next[3];  /* The label that a drain writes, and that outlasts its acknowledgement. */
bit young[3]; /* It reached B less than the lead time ago. */

bit a_runs = true;
bit creating[3]; /* A create of it is on its way. */

/* ---- The sharder, which goes down the family and then up again ---- */

mtype = { READ, SEARCH, WRITE };
mtype step = READ;
byte at = ROOT;
bit current[3]; /* Nobody has written it since the sharder read it. */
bit waiting;    /* For the lead time. */
bit remembers;  /* That it has drained the root. */
bit sent_home[3]; /* A write that sends this new object to its owner on A is on its way. */

/* History, for the witnesses. */
bit resumed;         /* A sharder started with a part of the family moved. */
bit fenced_with_all; /* A had all three when it was fenced. */

/* ---- The promises ---- */

#define Reconciled(n) (a_runs && label[n] == A)
#define Arrived(n) (label[n] == ABSENT || (label[n] == B && !young[n]))

/* An owner reaches B only when all below it have been there for the lead time. */
#define OwnerEarly \
  ((label[ROOT] == B && !(Arrived(MEMBER) && Arrived(LEAF))) || (label[MEMBER] == B && !Arrived(LEAF)))
/* Nothing reaches B while A still reconciles a part of the family. This one assumes no late commit,
 * which can give A a new member, and so a leaf, after the sharder has read that member. */
#define ChildEarly \
  ((label[MEMBER] == B || label[LEAF] == B) && (Reconciled(ROOT) || Reconciled(MEMBER)) && \
   (!LATE_COMMITS || Without(NO_LATE_COMMIT)))

inline SetLabel(n, value) {
  printf("object %d: %e\n", n, value);
  label[n] = value;
  drain[n] = false;
  next[n] = next[n] && value == NONE;
  young[n] = (value == B);
  current[n] = false;
  sent_home[n] = false
}

/* ---- Shard A ---- */

/* It creates a child until it acknowledges the owner, with its own label or with none. Assumed:
 * the create is over by then, or by the time that A is fenced. */
#define Finished(n) (!creating[n] || Without(CREATES_END))
#define ShardSteps(owner) \
  :: d_step { Reconciled(owner) && label[owner + 1] == ABSENT -> creating[owner + 1] = true } \
  :: d_step { creating[owner + 1] -> creating[owner + 1] = false; SetLabel(owner + 1, A) } \
  :: d_step { creating[owner + 1] -> creating[owner + 1] = false; SetLabel(owner + 1, NONE) } \
  :: d_step { Reconciled(owner) && drain[owner] && Finished(owner + 1) -> SetLabel(owner, NONE) }

proctype RunShard() {
  do
  ShardSteps(ROOT)
  ShardSteps(MEMBER)
  :: d_step { a_runs && Finished(MEMBER) && Finished(LEAF) ->
       printf("A is fenced\n");
       fenced_with_all = WITNESS == FAILED_OVER && label[ROOT] == A && label[MEMBER] == A && label[LEAF] == A;
       a_runs = false }
  od
}

/* ---- The sharder ---- */

inline Drain(n) {
  printf("object %d is drained\n", n);
  drain[n] = true;
  next[n] = !Without(NEXT_LABEL);
  current[n] = false
}

inline StartOver() {
  step = READ;
  at = ROOT;
  waiting = false;
  current[ROOT] = false;
  current[MEMBER] = false;
  current[LEAF] = false
}

#define LooksNew(n) (label[n] == NONE && !next[n])
/* Nobody reconciles a leaf, so it has nothing to acknowledge. */
#define HasLetGo(n) \
  (n == LEAF || !Reconciled(n) || (n == MEMBER && Without(MEMBER_DRAIN)) || Without(OWNER_READ))

/* A new child joins its owner. That write is conditional, and the child is not read meanwhile. */
#define NewChildSteps(n) \
  :: d_step { LooksNew(n) && Reconciled(n - 1) -> sent_home[n] = true } \
  :: d_step { sent_home[n] -> SetLabel(n, A) }

proctype RunSharder() {
  do
  NewChildSteps(MEMBER)
  NewChildSteps(LEAF)
  :: d_step { LooksNew(ROOT) && !remembers -> SetLabel(ROOT, B) }

  /* The member is drained without waiting for the root's acknowledgement. */
  :: d_step { Reconciled(ROOT) && !drain[ROOT] -> Drain(ROOT); remembers = true }
  :: d_step { Reconciled(MEMBER) && !drain[MEMBER] && (drain[ROOT] || label[ROOT] != A) -> Drain(MEMBER) }

  /* Down: a read shows that an owner has let go, and a search that begins after it finds its child. */
  :: d_step { step == READ && HasLetGo(at) && (!sent_home[at] || LATE_COMMITS) ->
       printf("the sharder reads object %d\n", at);
       current[at] = true;
       step = (at == LEAF -> WRITE : SEARCH) }
  :: d_step { step == SEARCH && label[at + 1] != ABSENT -> at++; step = READ }
  :: d_step { step == SEARCH && (label[at + 1] == ABSENT || Without(CONSISTENT_SEARCH) ||
                                 (!a_runs && Without(SEARCH_IN_FAILOVER))) ->
       printf("the sharder finds no child of object %d\n", at);
       step = WRITE }
  :: d_step { step == READ && at == ROOT && label[MEMBER] == NONE && Without(WHOLE_FAMILY) -> at = MEMBER }

  /* Up: it cannot tell when a child that is on B already got there, so it waits for that one too. */
  :: d_step { step == WRITE && !waiting && (current[at] || Without(CONDITION)) ->
       waiting = !Without(LEAD_TIME) && (label[at] != B || !Without(LEAD_TIME_AFTER_RESTART));
       if :: label[at] != B -> SetLabel(at, B) :: else fi;
       if :: at > ROOT -> at-- :: else -> StartOver() fi }
  :: d_step { step == WRITE && !current[at] -> StartOver() }
  :: d_step { step == WRITE && current[ROOT] && Without(DEEPEST_FIRST) -> SetLabel(ROOT, B) }

  /* It crashes, and its successor knows nothing. A move that it has sent was right when it left,
   * and commits on the same condition as any other, so a late one needs no step. */
  :: d_step { printf("the sharder restarts\n");
       resumed = WITNESS == RESUMED && label[LEAF] == B && label[MEMBER] != B;
       remembers = false;
       StartOver() }

  :: d_step { printf("the lead time passes\n");
       waiting = false;
       young[ROOT] = false;
       young[MEMBER] = false;
       young[LEAF] = false }

  :: d_step { label[ROOT] == B && label[MEMBER] == B && label[LEAF] == B ->
       Witness(DRAINED, a_runs);
       Witness(FAILED_OVER, fenced_with_all);
       Witness(RESUMED, resumed) }
  od
}

init {
  atomic {
    label[ROOT] = A;
    run RunShard();
    run RunSharder()
  }
  atomic { OwnerEarly || ChildEarly -> assert(!OwnerEarly && !ChildEarly) }
}
