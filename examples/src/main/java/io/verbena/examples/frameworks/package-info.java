/** Recipes that put frameworks on Verbena's Netty transport. Each program takes a host name as its first argument. */
@NullMarked
package io.verbena.examples.frameworks;

import org.jspecify.annotations.NullMarked;
