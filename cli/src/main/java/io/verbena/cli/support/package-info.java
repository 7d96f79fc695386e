/** Code that the commands share: argument types, errors, and plain TCP connections. */
@NullMarked
package io.verbena.cli.support;

import org.jspecify.annotations.NullMarked;
