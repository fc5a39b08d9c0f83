#include "diagnose/findings.h"

/* Distances are in lines. */
enum {
	BURST_GAP = 60,	 /* a longer stretch without an error ends a burst */
	WEAK_REACH = 12, /* a weak error counts if a command fails this soon after it */
	END_REACH = 40,	 /* or, where no failure is seen, if the log ends this soon */
	KEPT_OF_A_RANK = 200,
	TALLY_LIMIT = 5000,
	PLACE_LIMIT = 100000,
};

struct Findings {
	GPtrArray *kept; /* in the log's order */
	guint kept_of_rank[RANK_HOST + 1];
	GHashTable *tallies; /* "cause subject" -> Entry */
	GHashTable *places;  /* hashes of an error with a file, and with a place */
	guint burst;
	double latest; /* the position of the last error or failure */
	guint failures;
	guint failed_burst; /* the burst of the first failure */
	guint unanswered;   /* no failure has followed the findings from this index on */
};

typedef struct {
	Tally tally;
	const Rule *kept_rule; /* of the last finding that was kept, and its burst */
	guint kept_burst;
} Entry;

void finding_free(Finding *finding)
{
	g_free(finding->subject);
	g_clear_pointer(&finding->hints, g_ptr_array_unref);
	g_free(finding->text);
	g_free(finding->file);
	g_free(finding->stage);
	json_decref(finding->context);
	g_free(finding);
}

Findings *findings_new(void)
{
	Findings *findings = g_new0(Findings, 1);

	findings->kept = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
	findings->tallies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	findings->places = g_hash_table_new(NULL, NULL);
	return findings;
}

void findings_free(Findings *findings)
{
	g_ptr_array_unref(findings->kept);
	g_hash_table_unref(findings->tallies);
	g_hash_table_unref(findings->places);
	g_free(findings);
}

void findings_forget(Findings *findings)
{
	g_ptr_array_set_size(findings->kept, 0);
	g_hash_table_remove_all(findings->tallies);
	g_hash_table_remove_all(findings->places);
	*findings = (Findings){ findings->kept, .tallies = findings->tallies, .places = findings->places };
}

static void move_to(Findings *findings, double position)
{
	findings->burst += position - findings->latest > BURST_GAP;
	findings->latest = position;
}

static Finding *kept_at(const Findings *findings, guint index)
{
	return findings->kept->pdata[index];
}

static bool is_new_place(Findings *findings, const char *key, const char *file, int line)
{
	guint hash = (g_str_hash(key) * 0x9e3779b1 + g_str_hash(file)) * 0x9e3779b1 + line;

	return g_hash_table_size(findings->places) < PLACE_LIMIT &&
	       g_hash_table_add(findings->places, GUINT_TO_POINTER(hash));
}

static bool has_room(const Findings *findings, Rank rank)
{
	return findings->kept_of_rank[rank] < KEPT_OF_A_RANK &&
	       (g_hash_table_size(findings->tallies) < TALLY_LIMIT || rank == RANK_HOST);
}

/* Until a command fails, the newest errors matter most: a test suite may print thousands and pass. */
static void make_room(Findings *findings, Rank rank, double position)
{
	if (!has_room(findings, rank) && !findings->failures && position - findings->latest > BURST_GAP)
		findings_forget(findings);
}

bool findings_add(Findings *findings, Finding *finding)
{
	const Rule *rule = finding->rule;
	g_autofree char *key = g_strconcat(
		rule->cause, " ", finding->subject && !rule->together ? finding->subject : rule->name, NULL);

	make_room(findings, rule->rank, finding->position);
	move_to(findings, finding->position);
	Entry *entry = g_hash_table_lookup(findings->tallies, key);
	if (!entry && !has_room(findings, rule->rank))
		return false;
	if (!entry)
		g_hash_table_insert(findings->tallies, g_strdup(key), entry = g_new0(Entry, 1));
	entry->tally.count++;
	if (finding->file) {
		entry->tally.files += is_new_place(findings, key, finding->file, -1);
		entry->tally.places += is_new_place(findings, key, finding->file, finding->file_line);
	}
	if ((entry->kept_rule && entry->kept_rule->rank >= rule->rank &&
	     entry->kept_burst == findings->burst) ||
	    findings->kept_of_rank[rule->rank] >= KEPT_OF_A_RANK)
		return false;

	entry->kept_rule = rule;
	entry->kept_burst = finding->burst = findings->burst;
	finding->tally = &entry->tally;
	finding->failures = findings->failures;
	finding->failure_at = -1;
	findings->kept_of_rank[rule->rank]++;
	g_ptr_array_add(findings->kept, finding);
	return true;
}

void findings_add_failure(Findings *findings, double position)
{
	move_to(findings, position);
	if (!findings->failures++)
		findings->failed_burst = findings->burst;
	for (; findings->unanswered < findings->kept->len; findings->unanswered++)
		kept_at(findings, findings->unanswered)->failure_at = position;
}

bool findings_have_failure(const Findings *findings)
{
	return findings->failures > 0;
}

const Finding *findings_last(const Findings *findings)
{
	return findings->kept->len ? kept_at(findings, findings->kept->len - 1) : NULL;
}

static bool is_convincing(const Findings *findings, const Finding *finding, double end)
{
	if (finding->rule->rank != RANK_WEAK)
		return finding->rule->rank > RANK_WEAK;
	if (finding->failure_at >= 0)
		return finding->failure_at - finding->position <= WEAK_REACH;
	return findings->failures ? finding->burst == findings->failed_burst
				  : end - finding->position <= END_REACH;
}

/* Among the errors of the first command that failed, the one that says most is best; of weak ones, the
 * nearest to the failure. A later command's error counts only if it blames the machine. */
static bool is_better(const Finding *later, const Finding *best)
{
	Rank rank = later->rule->rank;

	if (rank == RANK_WEAK && best->rule->rank == RANK_WEAK)
		return !later->failures && later->failure_at >= 0;
	return rank > best->rule->rank && (later->failures == best->failures || rank == RANK_HOST);
}

static const Finding *choose_in_burst(const Findings *findings, guint burst, double end)
{
	const Finding *best = NULL;

	for (guint i = 0; i < findings->kept->len; i++) {
		const Finding *finding = kept_at(findings, i);
		if (finding->burst == burst && is_convincing(findings, finding, end) &&
		    (!best || is_better(finding, best)))
			best = finding;
	}
	return best;
}

static const Finding *choose_symptom(const Findings *findings, guint burst)
{
	const Finding *nameless = NULL;

	for (guint i = 0; i < findings->kept->len; i++) {
		const Finding *finding = kept_at(findings, i);
		if (finding->rule->rank != RANK_SYMPTOM || finding->burst < burst)
			continue;
		if (!g_str_equal(finding->rule->cause, "unknown"))
			return finding;
		if (!nameless)
			nameless = finding;
	}
	return nameless;
}

/* A summary stands for an earlier error. A test runner goes on after a failure, so its first may lie far back
 * too. */
static const Finding *first_of_its_kind(const Findings *findings, const Finding *best)
{
	const Rule *rule = best->rule;

	for (guint i = 0; (rule->summary || rule_is_of_a_test(rule)) && i < findings->kept->len; i++) {
		const Finding *other = kept_at(findings, i);
		Rank least = rule->summary && other->burst == best->burst ? RANK_WEAK : RANK_GENERAL;
		if (g_str_equal(other->rule->cause, rule->cause) && other->rule->rank >= least &&
		    !other->rule->summary)
			return other;
	}
	return best;
}

const Finding *findings_choose(const Findings *findings, double end)
{
	guint anchor = findings->failures ? findings->failed_burst : findings->burst;
	const Finding *best = choose_in_burst(findings, anchor, end);

	/* A compiler may print pages between its error and its end, and a wrapper may sum up afterwards. */
	for (guint i = findings->kept->len; !best && i--;)
		if (kept_at(findings, i)->burst < anchor && kept_at(findings, i)->rule->rank > RANK_WEAK)
			best = choose_in_burst(findings, kept_at(findings, i)->burst, end);
	for (guint i = 0; !best && i < findings->kept->len; i++)
		if (kept_at(findings, i)->burst > anchor && kept_at(findings, i)->rule->rank > RANK_WEAK)
			best = choose_in_burst(findings, kept_at(findings, i)->burst, end);
	return best ? first_of_its_kind(findings, best) : choose_symptom(findings, anchor);
}

GPtrArray *findings_distinct(const Findings *findings, const Finding *first)
{
	GPtrArray *distinct = g_ptr_array_new();
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);

	g_ptr_array_add(distinct, (Finding *)first);
	g_hash_table_add(listed, first->tally);
	for (guint i = 0; i < findings->kept->len; i++) {
		Finding *finding = kept_at(findings, i);
		if (finding->burst >= first->burst && finding->rule->rank > RANK_WEAK &&
		    !finding->rule->summary && g_hash_table_add(listed, finding->tally))
			g_ptr_array_add(distinct, finding);
	}
	return distinct;
}
