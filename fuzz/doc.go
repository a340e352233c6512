// Package fuzz holds the fuzz targets for the glob matcher and the policy parser.
package fuzz
