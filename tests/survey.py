"""Judges an exported route on a map's own cells, with code that shares nothing with the product."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree


class Survey:
    """`free` is indexed [row, column], and (0, 0) has its outer corner at the origin."""

    def __init__(self, free, cell=1.0, origin=(0, 0, 0)):
        self.free, self.cell, self.origin = free, cell, origin
        padded = np.pad(free, 1)
        blocked = ndimage.binary_dilation(padded, np.ones((3, 3))) & ~padded
        self._walls = KDTree((np.argwhere(blocked)[:, ::-1] - 0.5) * cell)

    def driven(self, route_csv):
        """Points all along a route, measured from the grid's corner."""
        x, y, yaw = self.origin
        rows = np.genfromtxt(route_csv, delimiter=",", names=True, ndmin=1)
        places = (rows["x"] - x + 1j * (rows["y"] - y)) * np.exp(-1j * yaw)
        travelled = np.r_[0, np.abs(np.diff(places)).cumsum()]
        marks = np.union1d(travelled, np.arange(0, travelled[-1], self.cell / 16))
        places = np.interp(marks, travelled, places)
        return np.c_[places.real, places.imag]

    def clearance(self, points):
        """From each point to the nearest blocked cell or the edge. Inside one it is negative."""
        _, nearest = self._walls.query(points, k=min(6, self._walls.n))
        offsets = abs(self._walls.data[nearest] - points[:, None]) - self.cell / 2
        outside = np.hypot(*np.moveaxis(offsets.clip(0), -1, 0)) + offsets.max(-1).clip(max=0)
        return outside.min(1)

    def swept_share(self, points, tool_width, radius, fineness):
        """Of the ground that an ideal round robot could sweep, on a grid this much finer."""
        free, step = self.free.repeat(fineness, 0).repeat(fineness, 1), self.cell / fineness
        ground = (np.argwhere(free)[:, ::-1] + 0.5) * step
        standing = free.copy()
        # Half a step of leeway, since the nearest point of this grid is seldom the best place.
        standing[free] = self.clearance(ground) >= radius - step / 2
        pieces, _ = ndimage.label(standing)
        column, row = np.median(points[:50] // step, axis=0).astype(int)
        far = ndimage.distance_transform_edt(pieces != pieces[row, column]) * step
        wanted = ground[far[free] <= tool_width / 2 - step / 2 + 1e-9]
        distances, _ = KDTree(points).query(wanted, distance_upper_bound=tool_width / 2)
        return np.isfinite(distances).mean()
