/** What the commands share: the forms of their arguments, their errors, and plain TCP. */
@NullMarked
package io.verbena.cli.support;

import org.jspecify.annotations.NullMarked;
