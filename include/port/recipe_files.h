/* Which files of a recipe's folder and of its port's travel. What git ignores, makepkg's folders and earlier
 * results stay behind unless the recipe names them. A .git always does. */
#pragma once

#include "model/profile.h"

typedef struct {
	/* Given, and borrowed. */
	const Profile *profile;
	const char *recipe;
	const char *port;	       /* or NULL */
	const char *const *outputs;    /* folders that results go to, or NULL */
	const char *const *also_named; /* paths, or NULL */
	bool is_draft;		       /* so no checkout around it counts */
	/* Found. */
	json_t *recipe_tree, *port_tree;
	json_t *ignored;  /* those that travel though git ignores them, as in request_ignored() */
	bool is_in_doubt; /* a file that stays behind may be a source; only the .SRCINFO can tell */
} RecipeFiles;

/* Finds them, anew if called again, and puts them into the store. Refuses what recipe_check() does. */
bool recipe_files_read(RecipeFiles *files, GError **error);
void recipe_files_clear(RecipeFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecipeFiles, recipe_files_clear)
