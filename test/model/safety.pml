/* The safety rules of docs/safety.md, for spin. CMakeLists.txt lists what is checked.
 *
 * The model follows one object and one shard, A, which crashes and restarts under its name. B
 * stands for every other shard, and reconciles the object from the instant that it has B's label.
 * So the promise is that A does not reconcile the object while that label is B.
 *
 * Each guarded command is one step, and any enabled step can come next, so a process can be slow
 * or frozen for any length of time. Every timer counts down, and a resourceVersion or a mark is
 * one bit for each holder, which says whether the holder's copy is still the current one. That
 * keeps the states finite although runs, restarts and writes in flight are unbounded.
 */

#include "parameters.pml"

/* ---- The API servers ---- */

mtype = { NONE, A, B };
mtype = { UNDRAINED, DRAINED, MARKED };
mtype = { ABSENT, RELEASED, SHARD, FENCE, UNKNOWN };

mtype label = A;
mtype drain = UNDRAINED;

typedef Lease {
  mtype holder = ABSENT;
  byte duration; /* Of a fence. */
  byte left;     /* Until a fence has been unchanged for its duration. */
};
Lease lease[LEASES];

/* ---- Shard A ---- */

mtype = { NOT_MINE, MINE, DRAINING, DRAINING_STALE };

byte home;   /* The Lease that it uses. */
byte tenure; /* It runs while this is positive. */
mtype cache = NOT_MINE;
byte lag;    /* For this long, a cache that starts can still show the object as A's. */

/* With WRAPPED, `cache` is MINE from when the controller first sees the object until it exits. */
mtype = { DOWN, CLEARED, UP };

mtype controller = DOWN;
bit late_acknowledgement; /* One got no answer, and would apply if it arrived now. */

/* ---- The sharders ---- */

typedef LeaseView {
  mtype holder = UNKNOWN;
  byte duration;
  bit current;
  byte wait;  /* Until it has been unchanged, or missing, for long enough. */
  bit gone;   /* Two lists, a duration apart, did not show it. */
  byte cover; /* For how long this sharder's own fence is sure to last. */
};

mtype = { IDLE, CONNECTING, SENT };
mtype = { SETTLED, IN_DOUBT, INHERITED };

typedef Sharder {
  LeaseView view[LEASES];
  bit version_holds; /* It saw the object on A, and nobody has written it since. */
  bit mark_holds;    /* It saw a mark on the object, and that mark is still there. */

  /* The move whose answer it awaits. */
  mtype move = IDLE;
  bit by_mark;
  byte deadline;

  mtype doubt = SETTLED;
  byte linger; /* For this long after a doubt was settled, it still keeps the fence. */

  /* Moves that it gave up, and that would apply if they arrived now. It cannot see these. */
  bit late_by_version;
  bit late_by_mark;
};
Sharder s[SHARDERS];

/* ---- History, which only the assumptions and the checks read ---- */

byte late_lag;     /* For this long, a late move has committed less than L ago. */
byte deletions;    /* Of a Lease, by a person. */
bit mark_replaced; /* A late move tests a mark that has been removed. */
bit restarted;     /* A has started while the object was on B. Kept only for its witness. */

byte i, j; /* For loops. */

#define Overlap (cache == MINE && label == B)
#define Seen(n) s[me].view[n]

/* With a single sharder or Lease, both halves of these look at the same one. */
#define AnySharder(P) (P(0) || P(SHARDERS - 1))
#define AnyLease(P) (P(0) || P(LEASES - 1))
#define EachLease(P) (P(0) && P(LEASES - 1))

#define HasLateMove(n) (s[n].late_by_version || s[n].late_by_mark)
#define HasMove(n) (s[n].move == SENT || HasLateMove(n))
#define KeepsFence(n) (s[n].doubt != SETTLED || s[n].linger > 0)
#define TimesOut(n) (s[n].move == SENT && s[n].deadline == 0)

/* ---- Writes ---- */

/* Any write to the object. Its old version never comes back. */
inline Touch() {
  for (j : 0 .. SHARDERS - 1) {
    s[j].version_holds = s[j].version_holds && Without(CONDITION);
    s[j].late_by_version = s[j].late_by_version && Without(CONDITION)
  }
  late_acknowledgement = false;
  cache = (cache == DRAINING -> DRAINING_STALE : cache)
}

/* The old mark never comes back either, because it was unique and was sent once. */
inline SetDrain(value) {
  lag = (label == A && drain == UNDRAINED && value != UNDRAINED -> L : lag);
  for (j : 0 .. SHARDERS - 1) {
    mark_replaced = mark_replaced || (s[j].late_by_mark && Without(MARK_SENT_ONCE));
    s[j].mark_holds = s[j].mark_holds && Without(MARK);
    s[j].late_by_mark = s[j].late_by_mark && Without(MARK)
  }
  drain = value;
  printf("the object: on %e, %e\n", label, drain);
  Touch()
}

/* Whatever changes the shard label removes the drain label. */
inline SetLabel(value) {
  lag = (label == A && drain == UNDRAINED -> L : lag);
  label = value;
  SetDrain(UNDRAINED)
}

inline WriteLease(n, new_holder, new_duration) {
  for (j : 0 .. SHARDERS - 1) { s[j].view[n].current = false }
  lease[n].holder = new_holder;
  lease[n].duration = new_duration;
  lease[n].left = new_duration;
  printf("Lease %d: %e\n", n, lease[n].holder)
}

/* ---- What a sharder knows ---- */

/* Its view of one Lease catches up. Rule 8: it times the Lease from now, on its own clock. */
inline See(who, n) {
  if
  :: s[who].view[n].current
  :: else ->
     s[who].view[n].current = true;
     if
     :: lease[n].holder == ABSENT && s[who].view[n].holder == UNKNOWN
     :: lease[n].holder == ABSENT && s[who].view[n].holder != UNKNOWN && Without(TWINS) ->
        s[who].view[n].holder = UNKNOWN
     :: else ->
        s[who].view[n].holder = lease[n].holder;
        s[who].view[n].duration = lease[n].duration;
        s[who].view[n].gone = false;
        if
        :: lease[n].holder == SHARD -> s[who].view[n].wait = (Without(OWN_CLOCK) -> 0 : 2 * D)
        :: lease[n].holder == ABSENT -> s[who].view[n].wait = (Without(WAIT) -> 0 : D)
        :: else -> s[who].view[n].wait = lease[n].duration
        fi
     fi
  fi
}

inline SeeLeases(who) {
  See(who, 0);
  See(who, LEASES - 1)
}

#define IsAbsent(n) (lease[n].holder == ABSENT)
#define IsFence(n) (lease[n].holder == FENCE)
#define IsReleased(n) (lease[n].holder == RELEASED)

/* It starts with no memory, and lists the Leases. */
inline Start(me) {
  printf("sharder %d starts\n", me);
  for (i : 0 .. LEASES - 1) {
    /* Rule 7: with no Lease, or only one released long ago, one may just have been deleted. */
    Seen(i).holder =
      (EachLease(IsAbsent) || AnyLease(IsReleased) && !Without(WAIT_AT_START) -> ABSENT : UNKNOWN);
    Seen(i).duration = 0;
    Seen(i).current = IsAbsent(i);
    Seen(i).wait = (Seen(i).holder == ABSENT -> MISSING_LEASE_TIMEOUT : 0);
    Seen(i).gone = false;
    Seen(i).cover = 0
  }
  SeeLeases(me);
  s[me].version_holds = false;
  s[me].mark_holds = false;
  s[me].linger = 0;
  /* Rule 6: whoever took this fence may have left a move in doubt. */
  s[me].doubt = (AnyLease(IsFence) && !Without(INHERITED_DOUBT) -> INHERITED : SETTLED)
}

/* ---- Moves ---- */

#define Applies (s[me].by_mark -> s[me].mark_holds && label == A : s[me].version_holds)

/* Rule 4: the fence outlasts the move's own time-out by L. */
#define Outlasts(n, t) (Seen(n).cover >= (Without(OWN_TIMEOUT) -> T : t) + L)
/* Rules 1 and 7: it knows of a Lease, and each one that it knows of is fenced or gone. */
#define IsKnown(n) (Seen(n).holder != UNKNOWN)
#define LetsGo(n, t) \
  (!IsKnown(n) || Seen(n).gone || Outlasts(n, t) || \
   (Without(FENCE_FIRST) && Seen(n).holder == RELEASED))
#define MayMove(t) (s[me].move == IDLE && AnyLease(IsKnown) && LetsGo(0, t) && LetsGo(LEASES - 1, t))

/* Rule 4: the fence is checked as the bytes leave, so the time before that needs no state. */
inline SendMove(marked, t) {
  printf("sharder %d clears a move with a time-out of %d, by mark: %d\n", me, t, marked);
  s[me].move = (Without(CHECK_AFTER_CONNECT) -> CONNECTING : SENT);
  s[me].by_mark = marked;
  s[me].deadline = t
}

inline EndMove() {
  s[me].move = IDLE;
  s[me].by_mark = false;
  s[me].deadline = 0
}

/* The sharder stops waiting, which does not stop the write. */
inline GiveUpMove() {
  printf("sharder %d awaits no answer\n", me);
  if
  :: s[me].move == SENT && LATE_COMMITS && s[me].by_mark ->
     s[me].late_by_mark = s[me].late_by_mark || s[me].mark_holds
  :: s[me].move == SENT && LATE_COMMITS && !s[me].by_mark ->
     s[me].late_by_version = s[me].late_by_version || s[me].version_holds
  :: else
  fi;
  EndMove()
}

/* Rule 6: a cache may not show a late move for another L. */
inline Settle() {
  printf("sharder %d settles its doubt\n", me);
  s[me].doubt = SETTLED;
  s[me].linger = (Without(LINGER) -> 0 : L)
}

/* ---- Fences ---- */

/* Rule 3. A write that fails this test has no effect, and so needs no step. One that commits
 * after its sender gave up is the same as one that was decided late and whose reply was lost. */
#define Swaps(n, rule) (!IsAbsent(n) && (Seen(n).current || Without(rule)))
#define LooksDead(n) \
  (Seen(n).holder == RELEASED || Seen(n).holder == FENCE || \
   (Seen(n).holder == SHARD && Seen(n).wait == 0))
#define CanFence(n) (LooksDead(n) && Swaps(n, FENCE_BY_SWAP))

/* Rule 5: a renewal is at least as long as the fence that is there. */
inline TakeFence(n, length, answered) {
  if
  :: Seen(n).duration > length && !Without(NO_SHORTENING) -> WriteLease(n, FENCE, Seen(n).duration)
  :: else -> WriteLease(n, FENCE, length)
  fi;
  Seen(n).cover = (answered -> lease[n].duration : Seen(n).cover)
}

/* Rules 5 and 6. */
#define CanRelease(n) \
  (Seen(n).holder == FENCE && Seen(n).current && !KeepsFence(me) && \
   (Seen(n).wait == 0 || Without(NO_EARLY_RELEASE)))

/* Rule 3. The lists are consistent, and come right before the deletion. */
#define FoundNone (label != A || Without(SUCCESSFUL_LISTS))
#define HasReadyTwin(n) (LEASES > 1 && Seen(LEASES - 1 - n).holder == SHARD && Seen(LEASES - 1 - n).wait > 0)
#define CanDelete(n) \
  (Seen(n).holder == RELEASED && (FoundNone || HasReadyTwin(n)) && !KeepsFence(me) && \
   Swaps(n, DELETE_BY_SWAP))

#define LeaseSteps(n) \
  :: d_step { CanFence(n) -> TakeFence(n, F, true) } \
  :: d_step { CanFence(n) && LOST_REPLIES -> TakeFence(n, F, false) } \
  :: d_step { CanFence(n) && SLOW_WRITES -> TakeFence(n, SLOW_F, true) } \
  :: d_step { CanRelease(n) -> WriteLease(n, RELEASED, 0) } \
  :: d_step { CanDelete(n) && ORPHANS -> WriteLease(n, ABSENT, 0); Witness(LEASE_CLEANED_UP) } \
  /* Rule 7: the second list. */ \
  :: d_step { Seen(n).holder == ABSENT && Seen(n).wait == 0 && IsAbsent(n) -> Seen(n).gone = true }

#define IsGone(n) Seen(n).gone

/* Assumed: no sharder starts while a running shard's Lease is deleted, unless rule 7 makes it wait. */
#define MayRestart \
  (!(tenure > 0 && IsAbsent(home)) || EachLease(IsAbsent) || AnyLease(IsReleased) || \
   Without(TWIN_IS_RELEASED))

proctype RunSharder(byte me) {
  do
  /* Its views catch up only now and then. It has one request for the object at a time. */
  :: d_step { SeeLeases(me) }
  :: d_step { s[me].move == IDLE && label == A ->
       s[me].version_holds = true;
       s[me].mark_holds = BUSY_OBJECT && (drain == MARKED || Without(MARK)) }

  LeaseSteps(0)
#if LEASES > 1
  LeaseSteps(1)
#endif

  /* A move whose test has failed already has no effect, and so needs no step. */
  :: d_step { MayMove(T) && s[me].version_holds -> SendMove(false, T) }
  :: d_step { MayMove(T) && s[me].mark_holds -> SendMove(true, T) }
  :: d_step { MayMove(SLOW_T) && SLOW_WRITES && s[me].version_holds -> SendMove(false, SLOW_T) }
  :: d_step { MayMove(SLOW_T) && SLOW_WRITES && s[me].mark_holds -> SendMove(true, SLOW_T) }
  :: d_step { s[me].move == CONNECTING -> s[me].move = SENT }

  /* It commits and is answered, or is refused or never sent, or gets no definite answer. */
  :: d_step { s[me].move == SENT && Applies ->
       Witness(MOVED);
       if :: s[me].by_mark -> Witness(MOVED_BY_MARK) :: else fi;
       if :: AnyLease(IsGone) -> Witness(MOVED_WITHOUT_LEASE) :: else fi;
       SetLabel(B);
       EndMove() }
  :: d_step { s[me].move != IDLE -> EndMove() }
  :: d_step { s[me].move == SENT && LATE_COMMITS ->
       GiveUpMove();
       s[me].doubt = (Without(DOUBT) -> SETTLED : IN_DOUBT) }

  /* A move that was given up commits after all, or is lost for good. */
  :: d_step { s[me].late_by_version || (s[me].late_by_mark && label == A) ->
       Witness(MOVED_LATE);
       SetLabel(B);
       late_lag = L }
  :: d_step { HasLateMove(me) -> s[me].late_by_version = false; s[me].late_by_mark = false }

  /* Rule 6: a reply, a consistent read or a list shows that the object has left A. */
  :: d_step { s[me].doubt != SETTLED && (label != A || Without(CHANGED_READ)) -> Settle() }
  /* Assumed: nothing commits after a read or a list that waited a minute, or after the bound. */
  :: d_step { s[me].doubt == IN_DOUBT && !HasLateMove(me) -> Settle() }
  :: d_step { s[me].doubt == INHERITED && !AnySharder(HasLateMove) -> Settle() }

  /* It crashes, and its successor starts. */
  :: d_step { SHARDER_CRASHES && MayRestart -> GiveUpMove(); Start(me) }
  od
}

/* Assignments, drains, withdrawals and marks test at least the shard label, and can commit at any
 * time after they were sent. So they can be whatever those tests allow, whoever sent them when. */
proctype WriteWithoutFence() {
  do
  :: d_step { label == NONE -> SetLabel(B) }
  :: d_step { label == NONE && COMES_BACK -> SetLabel(A) }
  :: d_step { label == B && COMES_BACK -> SetLabel(A) } /* B dies, or is drained. */
  :: d_step { label == A && DRAINS -> SetDrain(DRAINED) }
  :: d_step { label == A && drain != UNDRAINED -> SetDrain(UNDRAINED) }
  :: d_step { label == A && BUSY_OBJECT -> SetDrain(MARKED) }
  :: d_step { Touch() } /* Anybody's update. */

  /* B acknowledges, and the policy takes the object to A, whatever has become of A since the drain. */
  :: d_step { label == B && CARRIES ->
       if :: tenure == 0 && lease[home].holder == SHARD -> Witness(CARRIED_TO_DEAD) :: else fi;
       if :: IsFence(home) && AnySharder(HasMove) -> Witness(CARRIED_TO_FENCED) :: else fi;
       if :: tenure > 0 && restarted -> Witness(CARRIED_TO_RESTARTED) :: else fi;
       SetLabel(A) }

  /* A policy that looks only at the drain label takes a withdrawal for an acknowledgement. */
  :: d_step { label == A && drain == DRAINED && CARRIES && Without(SHARD_LABEL_REMOVED) -> SetLabel(B) }
  :: d_step { label == A && drain != UNDRAINED && Without(ACKNOWLEDGEMENT) -> SetLabel(B) }
  :: d_step { label == A && mark_replaced -> SetDrain(MARKED); s[0].late_by_mark = true }
  od
}

/* ---- Shard A, with client-go's leader election ---- */

#define CanAcquire(n) (!IsAbsent(n) && (!IsFence(n) || lease[n].left == 0))

/* Nothing holds back a shard that starts with a new Lease. Assumed: it does not do so while a move
 * off its name is in flight or within L of one, and the sharders see that Lease before the next. */
#define CanCreate(n) (IsAbsent(n) && (SUDDEN_STARTS || (!AnySharder(HasMove) && lag == 0)))

inline StartShard(n, lagging) {
  printf("A starts, with a cache that lags: %d\n", lagging);
  restarted = WITNESS == CARRIED_TO_RESTARTED && label == B;
  home = n;
  tenure = D;
  if
  :: WRAPPED
  :: !WRAPPED && lagging -> cache = MINE
  :: else -> CatchUp()
  fi;
  if
  :: IsAbsent(n) && !SUDDEN_STARTS ->
     WriteLease(n, SHARD, 0);
     SeeLeases(0);
     SeeLeases(SHARDERS - 1)
  :: else -> WriteLease(n, SHARD, 0)
  fi
}

#define CanStart(n) (tenure == 0 && (CanAcquire(n) || CanCreate(n)))
#define StartSteps(n) \
  :: d_step { CanStart(n) -> StartShard(n, false) } \
  :: d_step { CanStart(n) && lag > 0 -> StartShard(n, true) }

inline CatchUp() {
  cache = (label != A -> NOT_MINE : (drain == UNDRAINED -> MINE : DRAINING))
}

inline StopShard() {
  tenure = 0;
  controller = DOWN;
  cache = (Without(KEEPER) -> cache : NOT_MINE)
}

/* The cache of any API server may show the object as A's for another L. */
inline AcknowledgeWrapped() {
  SetLabel(NONE);
  lag = L
}

#define IsDraining (label == A && drain != UNDRAINED)
#define MayAcknowledge (tenure > 0 && IsDraining && (controller == DOWN || Without(EXIT_FIRST)))

proctype RunShard() {
  do
  StartSteps(0)
#if LEASES > 1
  StartSteps(1)
#endif
  /* It renews its Lease, or recreates it. */
  :: d_step { tenure > 0 && (CanAcquire(home) || IsAbsent(home)) -> tenure = D; WriteLease(home, SHARD, 0) }
  :: d_step { tenure > 0 -> StopShard() }
  :: d_step { tenure == 0 && lease[home].holder == SHARD -> WriteLease(home, RELEASED, 0) }

#if WRAPPED
  /* Each run comes after a consistent list or read that shows no drain. */
  :: d_step { tenure > 0 && controller == DOWN && !IsDraining -> controller = CLEARED }
  :: d_step { controller == CLEARED ->
       controller = UP;
       if :: label == B && lag > 0 -> Witness(RESTARTED_WITHOUT_IT) :: else fi }
  :: d_step { controller == UP && (label == A || (lag > 0 && Without(FRESH_START))) -> cache = MINE }
  :: d_step { controller == UP -> controller = DOWN; cache = NOT_MINE }

  :: d_step { MayAcknowledge -> AcknowledgeWrapped(); Witness(ACKNOWLEDGED) }
  :: d_step { MayAcknowledge ->
       late_acknowledgement = true;
       controller = (Without(SETTLED_ACKNOWLEDGEMENT) -> CLEARED : controller) }
  :: d_step { late_acknowledgement -> AcknowledgeWrapped(); Witness(ACKNOWLEDGED_LATE) }
#else
  /* Once it runs, its cache can lag by any amount. */
  :: d_step { tenure > 0 -> CatchUp() }
  /* It acknowledges, on the version in its cache. Assumed: no later cache is older than that. */
  :: d_step { cache == DRAINING -> SetLabel(NONE); lag = 0; Witness(ACKNOWLEDGED) }
  /* The same with a policy. The label that names the next shard can be stale, and so name any. */
  :: d_step { cache == DRAINING && CARRIES -> SetLabel(B); lag = 0; Witness(CARRIED_AWAY) }
  :: d_step { cache == DRAINING && CARRIES -> SetLabel(A); lag = 0 }
#endif

  /* A person deletes its Lease. */
  :: d_step { lease[home].holder == SHARD && deletions < DELETIONS ->
       deletions++;
       WriteLease(home, ABSENT, 0) }
  od
}

/* ---- Time ---- */

/* Assumed: while a move is late, and for L after it has committed, a sharder that means to keep
 * the fence gets its renewal through before the fence runs out. If none means to, time goes on. */
#define RunsOut(n) (IsFence(n) && lease[n].left == 1)
#define Renewing(n) (KeepsFence(n) && (HasLateMove(n) || late_lag > 1))
#define RenewalIsDue (AnyLease(RunsOut) && AnySharder(Renewing) && !Without(RENEWAL_IN_TIME))

#define CountDown(timer) timer = (timer > 0 -> timer - 1 : 0)

proctype Tick() {
  do
  :: d_step { !AnySharder(TimesOut) && !RenewalIsDue ->
       printf("tick\n");
       for (i : 0 .. LEASES - 1) { CountDown(lease[i].left) }
       for (j : 0 .. SHARDERS - 1) {
         CountDown(s[j].linger);
         if :: s[j].move == SENT -> s[j].deadline-- :: else fi;
         for (i : 0 .. LEASES - 1) { CountDown(s[j].view[i].wait); CountDown(s[j].view[i].cover) }
       }
       CountDown(lag);
       CountDown(late_lag);
       /* Assumed: a shard stops before its Lease expires. */
       if :: tenure == 1 -> StopShard() :: else -> CountDown(tenure) fi }
  od
}

init {
  atomic {
    lease[0].holder = RELEASED;
    run RunShard();
    run WriteWithoutFence();
    run Tick();
    d_step { Start(0) };
    run RunSharder(0);
#if SHARDERS > 1
    d_step { Start(1) };
    run RunSharder(1)
#endif
  }
  atomic { Overlap -> assert(!Overlap) }
}
