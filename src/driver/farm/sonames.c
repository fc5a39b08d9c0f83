/* Only a build shows that it drops a soname, so the plan has to grow while it runs. */
#include "driver/farm/state.h"

#include "driver/farm/history.h"

static json_t *find_loss(const json_t *known, const json_t *loss)
{
	document_each(other, known)
		if (g_str_equal(dropped_soname(other), dropped_soname(loss)) &&
		    g_str_equal(dropped_pkgbase(other), dropped_pkgbase(loss)))
			return other;
	return NULL;
}

/* The plan keeps all that the run has seen, also what has been built again since. Returns whether any is new.
 */
static bool note_losses(Farm *farm, const json_t *dropped)
{
	bool has_news = false;

	document_each(loss, dropped) {
		json_t *known = find_loss(plan_dropped_sonames(farm->plan), loss);
		g_auto(GStrv) named = document_strings(dropped_needed_by(known));
		g_autoptr(GString) names = g_string_new(NULL);

		if (!known)
			json_array_append(plan_dropped_sonames(farm->plan), loss);
		document_each(name, dropped_needed_by(loss)) {
			if (g_strv_contains((const char *const *)named, json_string_value(name)))
				continue;
			g_string_append_printf(names, "%s%s", names->len ? ", " : "",
					       json_string_value(name));
			json_array_append(dropped_needed_by(known), name);
		}
		if (names->len)
			reporter_warn(farm->observer->reporter, DROPPED_SONAME_FORMAT, dropped_pkgbase(loss),
				      dropped_soname(loss), names->str);
		has_news |= names->len > 0;
	}
	return has_news;
}

void sonames_add_taken(const Farm *farm, Step *step, const LocalRepo *repo)
{
	g_autoptr(json_t) versions = json_object();

	document_each(version, step->published)
		json_object_set_new(versions, json_string_value(version), json_true());
	document_each(loss, plan_dropped_sonames(farm->plan)) {
		document_each(name, dropped_needed_by(loss)) {
			const RepoPackage *package =
				package_set_find(local_repo_packages(repo), json_string_value(name));

			if (package && g_str_equal(package->base, step->name))
				json_object_set_new(versions, package->version, json_true());
		}
	}

	g_auto(GStrv) sorted = document_sorted_keys(versions);
	json_decref(step->published);
	step->published = document_new_strings((const char *const *)sorted);
}

static bool can_change(const Step *step)
{
	return step->state == STEP_WAITING && !step->job;
}

static char *entry_key(const json_t *entry)
{
	return g_strconcat(plan_entry_pkgbase(entry), plan_entry_is_recheck(entry) ? " again" : "", NULL);
}

/* The steps that are not built, by entry_key(). */
static GHashTable *find_open_steps(const Farm *farm)
{
	GHashTable *open = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < farm->steps->len; i++) {
		Step *step = farm->steps->pdata[i];

		if (step->state != STEP_BUILT)
			g_hash_table_insert(open, entry_key(step->entry), step);
	}
	return open;
}

/* Appends all that the step waits for, and then itself, unless they are `seen`. */
static void list_in_order(Step *step, GHashTable *seen, GPtrArray *order)
{
	if (!g_hash_table_add(seen, step))
		return;
	for (guint i = 0; i < step->after->len; i++)
		list_in_order(step->after->pdata[i], seen, order);
	g_ptr_array_add(order, step);
}

/* The two plans may have opened a cycle at different places. */
static void wait_unless_circular(Step *step, Step *earlier)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) order = g_ptr_array_new();

	list_in_order(earlier, seen, order);
	if (!g_hash_table_contains(seen, step))
		step_wait_for(step, earlier);
}

/* Takes from a fresh plan the steps for dropped sonames, and those that follow from them. */
static void add_steps(Farm *farm, const json_t *fresh, const json_t *relinks, GHashTable *open,
		      LocalRepo *repo)
{
	g_autofree Step **steps = g_new0(Step *, json_array_size(plan_steps(fresh)) + 1);
	g_autoptr(GHashTable) added = g_hash_table_new(NULL, NULL);

	document_each(entry, plan_steps(fresh)) {
		g_autofree char *key = entry_key(entry);
		Step *step = g_hash_table_lookup(open, key);
		bool is_wanted = json_object_get(relinks, plan_entry_pkgbase(entry));

		document_each(index, plan_entry_after(entry))
			is_wanted |= g_hash_table_contains(added, steps[json_integer_value(index)]);
		if (!step && is_wanted) {
			json_array_append(plan_steps(farm->plan), entry);
			step = step_new(farm, entry, repo);
			g_ptr_array_add(farm->steps, step);
			g_hash_table_add(added, step);
		}
		steps[entry_index] = step;
		if (!step)
			continue;
		document_each(index, plan_entry_after(entry)) {
			Step *earlier = steps[json_integer_value(index)];

			if (!earlier)
				continue;
			if (g_hash_table_contains(added, step))
				step_wait_for(step, earlier);
			else if (g_hash_table_contains(added, earlier) && can_change(step))
				wait_unless_circular(step, earlier);
		}
	}
}

/* In the document, a step comes after those that it waits for, and names them by their places. */
static void renumber(Farm *farm)
{
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) planned = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) order = g_ptr_array_new();
	json_t *entries = json_array(), *held = plan_held(farm->plan);

	for (guint i = 0; i < farm->steps->len; i++)
		list_in_order(farm->steps->pdata[i], places, order);
	for (guint i = 0; i < order->len; i++) {
		Step *step = farm->steps->pdata[i] = order->pdata[i];

		g_hash_table_insert(places, step, GUINT_TO_POINTER(i));
		g_hash_table_add(planned, (char *)step->name);
		json_array_append(entries, step->entry);
		json_array_clear(plan_entry_after(step->entry));
		for (guint k = 0; k < step->after->len; k++)
			json_array_append_new(plan_entry_after(step->entry),
					      json_integer(GPOINTER_TO_UINT(
						      g_hash_table_lookup(places, step->after->pdata[k]))));
	}
	plan_steps_set(farm->plan, entries);
	for (size_t i = json_array_size(held); i-- > 0;)
		if (g_hash_table_contains(planned, plan_entry_pkgbase(json_array_get(held, i))))
			json_array_remove(held, i);
}

static void extend_plan(Farm *farm, const json_t *relinks, GHashTable *open, LocalRepo *repo)
{
	g_autoptr(json_t) fresh = survey_plan(farm->survey, repo, false);
	guint first = farm->steps->len;

	add_steps(farm, fresh, relinks, open, repo);
	history_recall(farm, repo, first);
	renumber(farm);
	for (guint i = 0; i < farm->steps->len; i++) {
		Step *step = farm->steps->pdata[i];

		/* This blocks the new steps that wait for it. */
		if (step->state == STEP_FAILED || step->state == STEP_BLOCKED) {
			g_autofree char *reason = g_strdup(plan_entry_reason(step->entry));
			step_set_state(farm, step, step->state, reason);
		}
	}
}

void sonames_follow(Farm *farm)
{
	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, NULL);
	g_autoptr(json_t) dropped = repo ? local_repo_dropped_sonames(repo, farm->survey->upstream) : NULL;

	if (!json_array_size(dropped))
		return;

	g_autoptr(json_t) relinks = survey_relinks(farm->survey, repo, dropped);
	g_autoptr(GHashTable) open = find_open_steps(farm);
	g_auto(GStrv) pkgbases = document_sorted_keys(relinks);
	bool has_news = note_losses(farm, dropped), is_planned = true;

	for (guint i = 0; has_news && i < farm->steps->len; i++)
		if (can_change(farm->steps->pdata[i]))
			step_find_key(farm, farm->steps->pdata[i], repo);
	for (char **pkgbase = pkgbases; *pkgbase; pkgbase++)
		is_planned &= g_hash_table_contains(open, *pkgbase);
	if (!is_planned)
		extend_plan(farm, relinks, open, repo);
	farm->is_dirty = true;
}
