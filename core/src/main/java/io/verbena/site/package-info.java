/** What a context owns on this host: its devices, its registered pool, and its clock and sockets. */
@NullMarked
package io.verbena.site;

import org.jspecify.annotations.NullMarked;
